package libmodel

import (
	"go/token"
	"go/types"
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/check/checktest"
)

var packages = checktest.NewPackages(token.NewFileSet())

// listMembers returns the package-level objects and the methods of a package, by the names that rows use.
func listMembers(t *testing.T, path string) map[string]types.Object {
	pkg, err := packages.Import(path)
	require.NoError(t, err, path)
	members := map[string]types.Object{}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		members[name] = object
		named, ok := types.Unalias(object.Type()).(*types.Named)
		if _, isType := object.(*types.TypeName); !isType || !ok {
			continue
		}
		methods := named.Methods()
		if iface, ok := named.Underlying().(*types.Interface); ok {
			methods = iface.ExplicitMethods()
		}
		for method := range methods {
			members[identifyMember(method).name] = method
		}
	}
	return members
}

func TestEveryRowResolves(t *testing.T) {
	require.NoError(t, checktest.LocateExportData("std"))
	var selectors []selector
	for _, set := range allSets {
		selectors = append(selectors, set.selectors...)
	}
	for _, row := range effectRows {
		selectors = append(selectors, row.selector)
	}
	for _, row := range fileRows {
		selectors = append(selectors, row.selector)
	}
	for _, row := range traitRows {
		selectors = append(selectors, row.selector)
	}
	assert.Subset(t, standardPaths, InertPackages)
	assert.Subset(t, standardPaths, FormatStates(slices.Collect(maps.Keys(registries))))
	for _, s := range selectors {
		if s.packages == "*" || s.packages == assertPackage {
			continue
		}
		for path := range strings.FieldsSeq(s.packages) {
			if s.names == allMembers && IsStandard(path) { // TestStandardPackagesMatchInstalledGo resolves it
				continue
			}
			names := slices.Collect(maps.Keys(listMembers(t, path)))
			for pattern := range strings.FieldsSeq(s.names) {
				isResolved := slices.ContainsFunc(names, func(name string) bool { return matchesName(strings.TrimPrefix(pattern, "-"), name) })
				isForOtherPlatform := path == "syscall" && (runtime.GOOS != "linux" || pattern == "Kqueue")
				assert.True(t, isResolved || isForOtherPlatform || pattern == "*.*", "pattern %s matches nothing in package %s", pattern, path)
			}
		}
	}
}

func TestPathParametersAreStrings(t *testing.T) {
	for _, row := range fileRows {
		for path := range strings.FieldsSeq(row.packages) {
			for name, object := range listMembers(t, path) {
				fn, ok := object.(*types.Func)
				if !ok || !row.matches(member{path, name}) {
					continue
				}
				for _, index := range row.pathParams {
					require.Less(t, index, fn.Signature().Params().Len(), fn.FullName())
					assert.Contains(t, []string{"string", "[]string"}, fn.Signature().Params().At(index).Type().String(), fn.FullName())
				}
			}
		}
	}
}

func TestStandardPackagesMatchInstalledGo(t *testing.T) {
	output, err := exec.Command("go", "list", "std").Output()
	require.NoError(t, err)
	installed := strings.Fields(string(output))
	assert.Subset(t, installed, strings.Fields(statelessPackages+" "+statefulPackages))
	for _, path := range installed {
		isPublic := !strings.HasPrefix(path, "vendor/") && !slices.Contains(strings.Split(path, "/"), "internal")
		assert.Equal(t, isPublic, IsStandard(path), path)
	}
	assert.False(t, IsStandard("m/p"))
	assert.False(t, IsStandard(check.AssertPath))
}
