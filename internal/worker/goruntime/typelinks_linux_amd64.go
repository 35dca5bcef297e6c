//go:build linkname

package goruntime

import (
	"reflect"
	"slices"
	_ "unsafe" // for linkname
)

// For each plugin, runtime.typelinksinit builds a hash table of the types of all earlier modules, to find the
// plugin's duplicates. The worker has so many types that this is most of the time of plugin.Open. The entry
// of that function is overwritten with a jump to unifyTypelinks, which hashes only the plugin's candidates.

//go:linkname initTypelinks runtime.typelinksinit
func initTypelinks()

//go:linkname listActiveModules runtime.activeModules
func listActiveModules() []*module

//go:linkname areTypesEqual runtime.typesEqual
func areTypesEqual(a, b *typeHeader, seen map[[2]*typeHeader]struct{}) bool

// pinnedTypemaps keeps each module's typemap reachable, since the collector does not scan modules.
var pinnedTypemaps []map[*typeHeader]*typeHeader

func init() {
	checks = append(checks, check{"types of plugins (runtime.typelinksinit, runtime.moduleTypelinks, runtime.typesEqual)", checkTypelinks})
}

// AcceleratePluginOpen makes plugin.Open faster, unless the system forbids writable code.
func AcceleratePluginOpen() { writeBranch(getEntry(initTypelinks), jumpOpcode, unifyTypelinks) }

// unifyTypelinks sets the typemap of each new module. It is also the worker's only hook between the loading
// of a plugin and its initializers.
//
//go:norace
func unifyTypelinks() {
	modules := listActiveModules()
	for i, added := range modules {
		if i > 0 && added.typemap == nil {
			added.typemap = map[*typeHeader]*typeHeader{}
			pinnedTypemaps = append(pinnedTypemaps, added.typemap)
			mapToEarlierTypes(added.typemap, listTypelinks(added), modules[:i])
			redirectPatchedCopies(added)
		}
	}
}

// mapToEarlierTypes maps each of types, in typemap, to the first equal type of modules, or else to itself.
//
//go:norace
func mapToEarlierTypes(typemap map[*typeHeader]*typeHeader, types []*typeHeader, modules []*module) {
	candidatesByHash := map[uint32][]*typeHeader{}
	const filterSize = 1 << 12
	var mayBeNeeded [filterSize]bool // by the low bits of the hash
	for _, typ := range types {
		mayBeNeeded[typ.hash%filterSize] = true
	}
	for _, earlier := range modules {
		for _, typ := range listTypelinks(earlier) {
			if !mayBeNeeded[typ.hash%filterSize] {
				continue
			}
			if earlier.typemap != nil {
				typ = earlier.typemap[typ]
			}
			if candidates := candidatesByHash[typ.hash]; !slices.Contains(candidates, typ) {
				candidatesByHash[typ.hash] = append(candidates, typ)
			}
		}
	}
	for _, typ := range types {
		canonical := typ
		for _, candidate := range candidatesByHash[typ.hash] {
			if areTypesEqual(typ, candidate, map[[2]*typeHeader]struct{}{}) {
				canonical = candidate
				break
			}
		}
		typemap[typ] = canonical
	}
}

// checkTypelinks also installs the replacement, for the checks that load plugins.
func checkTypelinks() error {
	AcceleratePluginOpen()
	typ := (*typeHeader)(GetType(reflect.TypeFor[[]string]()))
	typemap := map[*typeHeader]*typeHeader{}
	mapToEarlierTypes(typemap, []*typeHeader{typ}, listActiveModules())
	if err := expectEqual("the canonical type of []string", typemap[typ], typ); err != nil {
		return err
	}
	return expectEqual("the presence of []string in the executable's typelinks", slices.Contains(listTypelinks(executableModule), typ), true)
}
