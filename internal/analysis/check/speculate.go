package check

import "maps"

// SaveStorages returns a function that reverts the effects of later checks on the flags of every Storage.
// It is for checks of code that may never run, whose definitions must then be discarded.
func (n *Namespace) SaveStorages() (restore func()) {
	saved := make(map[*Storage]Storage, len(n.storages))
	for _, storage := range n.storages {
		saved[storage] = *storage
	}
	return func() {
		maps.DeleteFunc(n.storages, func(_ string, storage *Storage) bool {
			previous, existed := saved[storage]
			*storage = previous
			return !existed
		})
	}
}
