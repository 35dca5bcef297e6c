package complete

import (
	"go/types"

	"gotestcell/internal/symbol"
)

// QualifyPackage is a types.Qualifier that returns the package name, or "" for the notebook's
// package.
func QualifyPackage(pkg *types.Package) string {
	if pkg.Path() == "main" {
		return ""
	}
	return pkg.Name()
}

// FormatSignature returns the type of object on one line. For a type name, it summarizes the
// underlying type.
func FormatSignature(object types.Object) string {
	switch object := object.(type) {
	case nil, *types.Builtin, *types.Nil:
		return ""
	case *types.PkgName:
		return symbol.Strip(object.Imported().Path())
	case *types.TypeName:
		switch underlying := object.Type().Underlying().(type) {
		case *types.Struct:
			return "struct"
		case *types.Interface:
			return "interface"
		default:
			return types.TypeString(underlying, QualifyPackage)
		}
	}
	return types.TypeString(object.Type(), QualifyPackage)
}
