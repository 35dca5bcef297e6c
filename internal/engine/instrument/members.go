package instrument

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"go/version"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

// isMember reports whether object is declared at package level.
func (r *rewriter) isMember(object types.Object) bool {
	return object != nil && r.Types.Scope().Lookup(object.Name()) == object
}

// internSentinelErrors wraps each package-level initializer that calls errors.New or fmt.Errorf in rt.InternError.
func (r *rewriter) internSentinelErrors(spec *ast.ValueSpec) {
	for i, value := range spec.Values {
		call, ok := value.(*ast.CallExpr)
		if !ok || !r.isMember(r.Info.Defs[spec.Names[i]]) {
			continue
		}
		if fn, ok := check.FindCallee(r.Info, call).(*types.Func); ok && (fn.FullName() == "errors.New" || fn.FullName() == "fmt.Errorf") {
			name := symbol.Strip(r.Types.Path()) + "." + spec.Names[i].Name
			r.replace(value, fmt.Sprintf("%s.InternError(%q, %s)", rt, name, r.take(value)))
		}
	}
}

// isCgoName reports whether cgo generates package-level names such as name.
func isCgoName(name string) bool {
	return strings.HasPrefix(name, "_C") || strings.HasPrefix(name, "_cgo") || strings.HasPrefix(name, "__cgo")
}

// getCompiledName returns the name of member in the rewritten source. A type keeps its name, which
// reflection and embedded fields expose.
func (p *Package) getCompiledName(member types.Object) string {
	if _, isType := member.(*types.TypeName); isType || !p.ExportsAll || member.Exported() || isCgoName(member.Name()) {
		return member.Name()
	}
	return symbol.ExportPrefix + member.Name()
}

// exportValue renames an unexported package-level constant, variable or function, or an unexported method.
func (r *rewriter) exportValue(name *ast.Ident) {
	if !r.ExportsAll {
		return
	}
	object := r.Info.ObjectOf(name)
	fn, isFunc := object.(*types.Func)
	isMethod := isFunc && fn.Pkg() == r.Types && fn.Signature().Recv() != nil && name.Name != "_"
	if (isMethod || r.isMember(object)) && r.getCompiledName(object) != name.Name {
		r.replace(name, r.getCompiledName(object))
	}
}

// exportType declares an exported alias of an unexported package-level type, by which a unit can declare
// a variable of that type.
func (r *rewriter) exportType(spec *ast.TypeSpec) {
	if spec.Name.IsExported() || !r.isMember(r.Info.Defs[spec.Name]) {
		return
	}
	var params, args string
	if spec.TypeParams != nil {
		if version.Compare(cmp.Or(r.Syntax.GoVersion, r.Types.GoVersion()), "go1.23") < 0 {
			return // generic aliases are unavailable
		}
		var names []string
		for _, field := range spec.TypeParams.List {
			for _, name := range field.Names {
				if name.Name == "_" {
					return // an alias cannot pass it on
				}
				names = append(names, name.Name)
			}
		}
		params = r.take(spec.TypeParams)
		r.replace(spec.TypeParams, params)
		args = "[" + strings.Join(names, ", ") + "]"
	}
	r.trailer += "type " + symbol.ExportPrefix + spec.Name.Name + params + " = " + spec.Name.Name + args + "\n"
}
