package goruntime

import (
	"go/types"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func TestTypelinkDependenciesMatchGOROOT(t *testing.T) {
	getOffset := func(typeName, fieldName string) int64 {
		fields := slices.Collect(lookupInGOROOT(t, typeName).Type().Underlying().(*types.Struct).Fields())
		index := slices.IndexFunc(fields, func(field *types.Var) bool { return field.Name() == fieldName })
		return types.SizesFor("gc", runtime.GOARCH).Offsetsof(fields)[index]
	}
	assert.EqualValues(t, unsafe.Offsetof(module{}.typemap), getOffset("runtime.moduledata", "typemap"))
	assert.EqualValues(t, unsafe.Offsetof(typeHeader{}.hash), getOffset("internal/abi.Type", "Hash"))
	for target, expected := range map[string]string{
		"runtime.typelinksinit":   "func()",
		"runtime.activeModules":   "func() []*moduledata",
		"runtime.moduleTypelinks": "func(md *moduledata) []*_type",
		"runtime.typesEqual":      "func(t *_type, v *_type, seen map[_typePair]struct{}) bool",
		"runtime._typePair":       "struct{t1 *_type; t2 *_type}",
	} {
		assert.Equal(t, expected, types.TypeString(lookupInGOROOT(t, target).Type().Underlying(), func(*types.Package) string { return "" }), target)
	}
}
