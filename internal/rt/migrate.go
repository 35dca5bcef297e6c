package rt

import (
	"sync/atomic"
	"unsafe"
)

// MigrationCache is replaced whenever a type in use gets a new version with the same layout. While it
// is nil, MigrateValue and MigrateForCases are no-ops.
var MigrationCache atomic.Pointer[RetypeCache]

const retypeCacheBits = 10

// RetypeCache is a direct-mapped cache of the results of Host.Retype, keyed by the type words of its
// arguments.
type RetypeCache [1 << retypeCacheBits]atomic.Pointer[retypeEntry]

type retypeEntry struct{ from, cases, to unsafe.Pointer }

// MigrateValue returns value with its dynamic type migrated to the current version.
func MigrateValue[I any](value I) I {
	if MigrationCache.Load() != nil {
		return retypeValue(value, nil)
	}
	return value
}

// MigrateForCases is MigrateValue for the operand of a type assertion or switch. cases is a nil func whose
// parameters are the case types. If one is an older version of the dynamic type, value gets that
// version.
func MigrateForCases[I any](value I, cases any) I {
	if MigrationCache.Load() != nil {
		return retypeValue(value, cases)
	}
	return value
}

//go:noinline
func retypeValue[I any](value I, cases any) I {
	cache := MigrationCache.Load()
	if cache == nil {
		return value
	}
	word := (*unsafe.Pointer)(unsafe.Pointer(&value))
	site := *(*unsafe.Pointer)(unsafe.Pointer(&cases))
	slot := &cache[uint64(uintptr(*word)+3*uintptr(site))*0x9e3779b97f4a7c15>>(64-retypeCacheBits)]
	entry := slot.Load()
	if entry == nil || entry.from != *word || entry.cases != site {
		migrated := value // only this copy escapes to the heap
		Host.Retype(&migrated, cases)
		entry = &retypeEntry{*word, site, *(*unsafe.Pointer)(unsafe.Pointer(&migrated))}
		slot.Store(entry)
	}
	*word = entry.to
	return value
}

// LookupContext is ctx.Value, but also finds another version of key. A context that only a goroutine's stack
// or a library holds is not migrated.
func LookupContext[C interface{ Value(any) any }](ctx C, key any) any {
	value := ctx.Value(key)
	if value != nil || MigrationCache.Load() == nil {
		return value
	}
	for _, version := range Host.ListVersions(key) {
		value = ctx.Value(version)
		if value != nil {
			break
		}
	}
	return value
}

// FindMapKey returns the version of the interface value key that entries has, or else its current version.
func FindMapKey[M ~map[K]V, K comparable, V any](entries M, key K) K {
	if MigrationCache.Load() != nil {
		return findMapKeyVersion(entries, key)
	}
	return key
}

//go:noinline
func findMapKeyVersion[M ~map[K]V, K comparable, V any](entries M, key K) K {
	if _, found := entries[key]; found {
		return key
	}
	for _, version := range Host.ListVersions(key) {
		if candidate, isKey := version.(K); isKey {
			if _, found := entries[candidate]; found {
				return candidate
			}
		}
	}
	return retypeValue(key, nil)
}

// ShareInterner takes an instance of unique.Make, and returns one whose handles are equal to those
// for the earlier versions of its type.
func ShareInterner[F any](interner F) F {
	shared := Host.GetInterner(interner)
	return *(*F)(unsafe.Pointer(&shared))
}
