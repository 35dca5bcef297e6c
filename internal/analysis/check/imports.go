package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/display/interop"
	"gotestcell/internal/sliceset"
)

// Import paths of the non-standard packages that are imported implicitly.
const (
	DisplayPath = parse.DisplayPath
	AssertPath  = "github.com/stretchr/testify/assert"
	RequirePath = "github.com/stretchr/testify/require"
	// CellPath is a pseudo-package: cell.x denotes the notebook's x.
	CellPath = "cell"
)

// PredeclaredImports maps the names of the non-standard packages that need no import to their paths.
var PredeclaredImports = map[string]string{"display": DisplayPath, "assert": AssertPath, "require": RequirePath}

// preferredImports ranks the standard packages that share a name. A tie between unranked packages is
// an error.
var preferredImports = []string{"math/rand/v2", "crypto/rand", "math/rand", "runtime/pprof", "encoding/json"}

// importBinding binds a package name for one declaration. Later imports and declarations of that
// name do not affect it.
type importBinding struct {
	name, path string
	// member is the object that a dot import binds to name, or nil.
	member types.Object
}

// importChoice is the package that an implicitly imported name resolves to in this cell.
type importChoice struct {
	path string
	// ambiguousPaths are the equally ranked candidates, if path is empty.
	ambiguousPaths []string
}

func (r *checker) declareImports() {
	for _, spec := range r.Syntax.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		if path == "C" {
			r.errorf(spec.Pos(), `a cell cannot import "C"; put the cgo code in a package and import that`)
			continue
		}
		pkg, err := r.ns.packages.Import(path)
		if err != nil {
			r.errorf(spec.Path.Pos(), "could not import %s: %v", path, err)
			continue
		}
		r.Imports = append(r.Imports, path)
		name := pkg.Name()
		if spec.Name != nil {
			name = spec.Name.Name
		}
		switch name {
		case "_":
		case ".":
			for memberName, member := range listImportableMembers(pkg) {
				r.addImport(memberName, path, spec.Pos()).Object = member
			}
		default:
			r.addImport(name, path, spec.Pos())
		}
	}
	r.chooseImports()
}

func (r *checker) addImport(name, path string, pos token.Pos) *Def {
	def := &Def{
		Kind: Import, Name: name, Key: r.ns.makeKey(name), Path: path, Pos: pos,
		TypedSyntax: TypedSyntax{Syntax: r.Syntax}, owner: r.ns.isolatedScope,
	}
	r.ns.removeShadowingVar(def.Key)
	r.ns.defs[def.Key] = def
	return def
}

// chooseImports resolves each selector operand that may be a package name, by the members selected
// from it.
func (r *checker) chooseImports() {
	members := map[string][]string{}
	recordMember := func(name *ast.Ident, selector *ast.SelectorExpr) {
		if selector != nil && !isLocal(name) && !slices.Contains(members[name.Name], selector.Sel.Name) {
			members[name.Name] = append(members[name.Name], selector.Sel.Name)
		}
	}
	for _, decl := range r.Syntax.Decls {
		forEachFreeIdent(decl, recordMember)
	}
	for _, stmt := range r.Syntax.Stmts {
		forEachFreeIdent(stmt, recordMember)
	}
	r.importChoices = map[string]importChoice{}
	for name, used := range members {
		switch def := r.ns.Lookup(name); {
		case def == nil:
			r.importChoices[name] = r.chooseImport(name, used)
		case def.Kind == Import && def.Object == nil:
			r.importChoices[name] = importChoice{path: def.Path}
		case def.Kind == Var && def.Path != "" && r.stmtNames[name] && r.countMembers(def.Path, used) > 0:
			r.importChoices[name] = importChoice{path: def.Path} // a second execution of list := list.New()
		case def.Kind != Import && r.shadowsPackage(def, used):
			if shadowed := r.chooseImport(name, used); shadowed.path != "" && r.countMembers(shadowed.path, used) == len(used) {
				r.importChoices[name] = shadowed
			}
		}
	}
}

func (r *checker) chooseImport(name string, members []string) importChoice {
	if name == CellPath {
		return importChoice{path: CellPath}
	}
	if path, ok := PredeclaredImports[name]; ok {
		return importChoice{path: path}
	}
	candidates := r.ns.packages.StdPackages(name)
	if r.ns.Get(name) != nil && r.ns.Get(name).Kind != Import && !slices.ContainsFunc(candidates, func(path string) bool {
		return r.countMembers(path, members) > 0
	}) {
		return importChoice{} // name is a notebook definition that the isolated scope hides
	}
	if len(candidates) == 1 {
		return importChoice{path: candidates[0]}
	}
	var bestPaths []string
	maxCount := 0
	for _, path := range candidates {
		if count := r.countMembers(path, members); count > maxCount {
			bestPaths = []string{path}
			maxCount = count
		} else if count == maxCount {
			bestPaths = append(bestPaths, path)
		}
	}
	// Prefer the previous choice, so that after r := rand.New(rand.NewSource(1)), *rand.Rand denotes
	// the same package.
	previousChoiceKey := "?" + name
	order := preferredImports
	if previousChoice := r.ns.Lookup(previousChoiceKey); previousChoice != nil {
		order = append([]string{previousChoice.Path}, preferredImports...)
	}
	for _, path := range order {
		if slices.Contains(bestPaths, path) {
			if strings.HasPrefix(path, "math/") {
				r.addImport(previousChoiceKey, path, token.NoPos).Name = ""
			}
			return importChoice{path: path}
		}
	}
	if len(bestPaths) == 1 {
		return importChoice{path: bestPaths[0]}
	}
	return importChoice{ambiguousPaths: bestPaths}
}

func (r *checker) countMembers(path string, members []string) (count int) {
	pkg, err := r.ns.packages.Import(path)
	if err != nil {
		return 0
	}
	for _, member := range members {
		if token.IsExported(member) && pkg.Scope().Lookup(member) != nil {
			count++
		}
	}
	return count
}

// collectImports returns the import bindings that node uses. If inFunction is true, a variable that
// the cell's statements declare shadows a package that lacks the selected member.
func (r *checker) collectImports(node ast.Node, inFunction bool) []importBinding {
	var imports []importBinding
	forEachFreeIdent(node, func(name *ast.Ident, selector *ast.SelectorExpr) {
		binding := importBinding{name: name.Name}
		def := r.ns.Lookup(name.Name)
		path := r.importChoices[name.Name].path
		switch {
		case def != nil && def.Kind == Import && def.Object != nil:
			binding.path = def.Path
			binding.member = def.Object
		case def == nil && name.Name == interop.DisplayName && !isLocal(name) && !r.stmtNames[name.Name]:
			if pkg, err := r.ns.packages.Import(DisplayPath); err == nil { // otherwise the name is undefined
				imports = sliceset.Add(imports, importBinding{name: name.Name, path: DisplayPath, member: pkg.Scope().Lookup(name.Name)})
			}
			return
		case selector == nil || isLocal(name) || path == "" || (r.ownDefs[def] && !r.stmtNames[name.Name]):
			return
		case inFunction && r.stmtNames[name.Name] && r.countMembers(path, []string{selector.Sel.Name}) == 0:
			return
		default:
			binding.path = path
		}
		binding.path = r.ns.getCurrentPath(binding.path)
		imports = sliceset.Add(imports, binding)
	})
	return imports
}
