//go:build !unix

package resources

// AddListeningSocket has no effect on this platform.
func (*Registry) AddListeningSocket(groupID, descriptor int) {}

func getInode(int) uint64 { return 0 }

func readDescriptorState(int, bool) (descriptorState, bool) { return descriptorState{}, false }

func closeDescriptor(int) {}
