package check

import (
	"go/ast"
	"go/types"
)

// GetBaseTypeName returns the name in T, *T and T[A], or nil.
func GetBaseTypeName(typ types.Type) *types.TypeName {
	if pointer, ok := typ.(*types.Pointer); ok {
		typ = pointer.Elem()
	}
	if named, ok := typ.(interface{ Obj() *types.TypeName }); ok {
		return named.Obj()
	}
	return nil
}

// FindFieldPath returns the index path from structType to the field that element.Key names. The path
// has several indexes if the field is promoted.
func FindFieldPath(info *types.Info, structType types.Type, element *ast.KeyValueExpr) []int {
	key, _ := element.Key.(*ast.Ident)
	field, ok := info.Uses[key].(*types.Var)
	if !ok || !field.IsField() {
		return nil
	}
	_, path, _ := types.LookupFieldOrMethod(structType, false, field.Pkg(), field.Name())
	return path
}

// IsTestingType reports whether typ is a type of package testing, or a pointer to one.
func IsTestingType(typ types.Type) bool {
	name := GetBaseTypeName(typ)
	return name != nil && name.Pkg() != nil && name.Pkg().Path() == "testing"
}

// HasTestingParam reports whether d is a function or method with a parameter from package testing.
func (d *Def) HasTestingParam() bool {
	fn, isFunc := d.Object.(*types.Func)
	if !isFunc || d.FuncDecl() == nil {
		return false
	}
	for param := range fn.Signature().Params().Variables() {
		if IsTestingType(param.Type()) {
			return true
		}
	}
	return false
}

// HasPointerReceiver reports whether fn is a method of a pointer type.
func HasPointerReceiver(fn *types.Func) bool {
	receiver := fn.Signature().Recv()
	if receiver == nil {
		return false
	}
	_, isPointer := types.Unalias(receiver.Type()).(*types.Pointer)
	return isPointer
}

// GetCoreType returns the underlying type of typ, or of its first term if typ is a type parameter.
func GetCoreType(typ types.Type) types.Type {
	if terms := ListTypeTerms(typ); terms != nil {
		return terms[0].Underlying()
	}
	return typ.Underlying()
}

// HasCoreType reports whether GetCoreType(typ) is a T.
func HasCoreType[T types.Type](typ types.Type) bool {
	_, ok := GetCoreType(typ).(T)
	return ok
}

// ListTypeTerms returns a superset of the type set of the type parameter typ, or nil if that is unbounded.
func ListTypeTerms(typ types.Type) []types.Type {
	if param, ok := types.Unalias(typ).(*types.TypeParam); ok {
		return listConstraintTerms(param.Constraint())
	}
	return nil
}

func listConstraintTerms(typ types.Type) (terms []types.Type) {
	switch underlying := typ.Underlying().(type) {
	case *types.Interface:
		for embedded := range underlying.EmbeddedTypes() {
			terms = listConstraintTerms(embedded)
			if terms != nil {
				break
			}
		}
	case *types.Union:
		for term := range underlying.Terms() {
			inner := listConstraintTerms(term.Type())
			if inner == nil {
				return nil
			}
			terms = append(terms, inner...)
		}
	default:
		terms = []types.Type{typ}
	}
	return terms
}
