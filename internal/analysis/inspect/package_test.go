package inspect

import (
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/symbol"
)

// sourcelessLibrary has no source directory for any package.
type sourcelessLibrary struct{ Library }

func (sourcelessLibrary) SourceDir(string) string { return "" }

func TestDescribePackageOmitsGeneratedNames(t *testing.T) {
	pkg := types.NewPackage("example.com/shop", "shop")
	for _, name := range []string{"Total", "count", symbol.ExportPrefix + "count"} {
		pkg.Scope().Insert(types.NewVar(token.NoPos, pkg, name, types.Typ[types.Int]))
	}
	describer := Describer{Library: sourcelessLibrary{}, IncludeSource: true}
	assert.Equal(t, "package shop // import \"example.com/shop\"\n\nTotal int\n", describer.describePackage(pkg))
}
