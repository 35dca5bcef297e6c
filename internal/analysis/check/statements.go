package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
)

// checkStatements checks the cell's statements as a function body, and creates a definition for each
// variable that they declare at top level.
func (r *checker) checkStatements() {
	if len(r.stmts) == 0 {
		return
	}
	imports := r.collectImports(&ast.BlockStmt{List: r.stmts}, false)
	needsNewBlock := map[ast.Stmt]bool{}
	for {
		body, redeclaring := r.nestStatements(needsNewBlock)
		info := r.Info
		if len(redeclaring) > 0 {
			info = newTypesInfo()
		}
		fn := &ast.FuncDecl{Name: ast.NewIdent("_"), Type: &ast.FuncType{Func: body.Pos(), Params: &ast.FieldList{}}, Body: body}
		if len(parse.ListValueReturns(r.stmts...)) > 0 { // the result is named, so a bare return remains valid
			fn.Type.Results = &ast.FieldList{List: []*ast.Field{{Names: []*ast.Ident{ast.NewIdent("_")}, Type: ast.NewIdent("error")}}}
			body.List = append(body.List, &ast.ReturnStmt{Return: body.Rbrace})
		}
		errs := slices.DeleteFunc(r.checkFiles(info, nil, declFile{decl: fn, imports: imports}), r.newUnusedValueFilter())
		// In Go, := assigns to a redeclared name. If the value is not assignable, declare a new
		// variable instead.
		redeclaring = slices.DeleteFunc(redeclaring, func(stmt ast.Stmt) bool {
			return !slices.ContainsFunc(errs, func(e types.Error) bool { return stmt.Pos() <= e.Pos && e.Pos < stmt.End() })
		})
		for _, stmt := range redeclaring {
			needsNewBlock[stmt] = true
		}
		if len(redeclaring) == 0 {
			r.mergeInfo(info)
			r.reportErrors(errs)
			break
		}
	}
	for _, stmt := range r.stmts {
		r.addSteps(stmt)
	}
	if len(r.errors) == 0 {
		r.findResult()
	}
}

// nestStatements returns r.stmts as a block, with a nested block before each redeclaration that Go
// would reject. redeclaring are the statements that assign to some names and declare others.
func (r *checker) nestStatements(needsNewBlock map[ast.Stmt]bool) (body *ast.BlockStmt, redeclaring []ast.Stmt) {
	end := r.stmts[len(r.stmts)-1].End()
	body = &ast.BlockStmt{Lbrace: r.stmts[0].Pos(), Rbrace: end}
	block := body
	inBlock := map[string]bool{}
	for _, stmt := range r.stmts {
		names := listDeclaredNames(stmt)
		redeclaredCount := 0
		for _, name := range names {
			if inBlock[name.Name] {
				redeclaredCount++
			}
		}
		switch {
		case redeclaredCount == 0:
		case redeclaredCount == len(names) || getGenDecl(stmt) != nil || needsNewBlock[stmt]:
			inner := &ast.BlockStmt{Lbrace: stmt.Pos(), Rbrace: end}
			block.List = append(block.List, inner)
			block = inner
			inBlock = map[string]bool{}
		default:
			redeclaring = append(redeclaring, stmt)
		}
		for _, name := range names {
			inBlock[name.Name] = true
		}
		block.List = append(block.List, stmt)
	}
	return body, redeclaring
}

// newUnusedValueFilter returns a predicate that matches the "is not used" error of a top-level
// expression statement.
func (r *checker) newUnusedValueFilter() func(types.Error) bool {
	starts := map[token.Pos]bool{}
	for _, stmt := range r.stmts {
		if expr, ok := stmt.(*ast.ExprStmt); ok {
			starts[expr.Pos()] = true
			starts[ast.Unparen(expr.X).Pos()] = true
		}
	}
	return func(e types.Error) bool { return starts[e.Pos] && strings.HasSuffix(e.Msg, " is not used") }
}

func (r *checker) mergeInfo(info *types.Info) {
	if info != r.Info {
		maps.Copy(r.Info.Types, info.Types)
		maps.Copy(r.Info.Instances, info.Instances)
		maps.Copy(r.Info.Defs, info.Defs)
		maps.Copy(r.Info.Uses, info.Uses)
		maps.Copy(r.Info.Implicits, info.Implicits)
		maps.Copy(r.Info.Selections, info.Selections)
	}
}

func (r *checker) addSteps(stmt ast.Stmt) {
	assign, _ := stmt.(*ast.AssignStmt)
	if index, ok := r.Syntax.Magics[stmt]; ok {
		r.Steps = append(r.Steps, Step{Pos: stmt.Pos(), Magic: index + 1})
	} else if assign != nil && assign.Tok == token.DEFINE {
		r.addDeclaration(Step{Pos: stmt.Pos(), Targets: listDefineTargets(stmt), Values: assign.Rhs})
	} else if gen := getGenDecl(stmt); gen == nil {
		r.Steps = append(r.Steps, Step{Pos: stmt.Pos(), Stmt: stmt})
	} else if gen.Tok == token.CONST {
		for _, name := range listSpecNames(gen) {
			if object := r.Info.Defs[name]; object != nil {
				def := r.newDef(Const, name)
				r.setObject(def, object)
				r.assignValueSymbol(def)
				r.ns.removeShadowingVar(def.Key)
				r.ns.defs[def.Key] = def
				r.Declared = append(r.Declared, def)
			}
		}
	}
	for _, spec := range listVarSpecs(stmt) {
		r.addDeclaration(Step{Pos: spec.Pos(), Targets: spec.Names, Values: spec.Values, Type: spec.Type})
	}
}

func (r *checker) addDeclaration(step Step) {
	for i, name := range step.Targets {
		local := r.Info.Defs[name]
		if local == nil || isBlank(name) {
			continue
		}
		def := r.newVar(name, local.Type(), r.chooseVarKey(name.Name, local.Type(), step))
		def.Path = r.importChoices[name.Name].path
		r.defs[local] = def
		r.recordTypeSource(def, step, i)
		r.bindVar(def)
	}
	step.DeclaredVarCount = len(r.Vars)
	r.Steps = append(r.Steps, step)
}

func (r *checker) newVar(name *ast.Ident, typ types.Type, key string) *Def {
	def := r.newDef(Var, name)
	def.Key = key
	if r.options.LocalVars && name.Name != LastResult {
		def.Key = r.Syntax.Name + ":" + name.Name
	}
	r.setObject(def, types.NewVar(name.Pos(), r.ns.pkg, name.Name, typ))
	r.assignValueSymbol(def)
	return def
}

// bindVar binds the variable def for this step and later steps.
func (r *checker) bindVar(def *Def) {
	r.Vars = append(r.Vars, def)
	r.previousDefs = append(r.previousDefs, r.ns.Get(def.Key))
	if !r.options.LocalVars || def.Key == LastResult {
		r.ns.defs[def.Key] = def
	}
}

// recordTypeSource sets def.TypeSource to the initializer of step.Targets[targetIndex], if def's
// type is not denotable.
func (r *checker) recordTypeSource(def *Def, step Step, targetIndex int) {
	if _, denotable := r.ns.FormatType(def.Object.Type(), func(*types.TypeName) string { return "" }); denotable || len(step.Values) == 0 {
		return
	}
	// The initializer may refer to the variable's previous version, which has the same symbol.
	for _, old := range []*Def{r.ns.Get(def.Key), r.ns.parent.Get(def.Key)} {
		if old != nil && old != def && old.Symbol == def.Symbol && old.TypeSource != nil {
			def.TypeSource = old.TypeSource
			return
		}
	}
	def.TypeSource = &TypeSource{Value: step.Values[0], Index: targetIndex, Count: len(step.Targets)}
	if len(step.Values) == len(step.Targets) {
		def.TypeSource = &TypeSource{Value: step.Values[targetIndex], Count: 1}
	}
}
