package lower

import (
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/symbol"
)

// bodySuffix is a placeholder in the body's text, replaced by the hash of that text.
var bodySuffix = symbol.Name("", "body")

func (u *unitBuilder) emitCellBody(cell *check.Cell) fragment {
	e := u.newEmitter(&cell.TypedSyntax, symbol.BodyName+bodySuffix)
	e.isTopLevel = true
	e.variant.retriesCalls = cell.RetriesCalls && e.Debug == nil
	e.scope = cell.Namespace.IsolatedScope()
	statements := &ast.BlockStmt{List: cell.Syntax.Stmts}
	if cell.IsTransient {
		e.beginTransient(statements, nil, cell.Vars)
		e.noWrap[cell.Steps[len(cell.Steps)-1].Values[0]] = true
	}
	e.hoistTypes(statements)
	chunkCalls := ""
	canSplit := len(cell.Steps) > chunkSize && !parse.HasDeferOrReturn(cell.Syntax.Stmts...) && !e.mayContainGoto() && e.Debug == nil
	debugHooks := e.instrumentSteps(cell)
	if !canSplit {
		e.printf("%sfunc %s() {", generatedDirective, e.ownerSymbol)
	}
	for i, step := range cell.Steps {
		if u.ctx.Err() != nil {
			return fragment{}
		}
		if canSplit && i%chunkSize == 0 {
			if i > 0 {
				e.write("\n}")
			}
			chunkName := symbol.Name(symbol.BodyName, strconv.Itoa(i)) + bodySuffix
			chunkCalls += chunkName + "()\n"
			e.printf("%sfunc %s() {", generatedDirective, chunkName)
		}
		e.startLine(step.Pos)
		e.write(debugHooks[i])
		e.emitStepCounter(step.Pos)
		if cell.Result != nil && i == len(cell.Steps)-1 {
			e.emitResult(cell.Result)
		} else {
			e.emitStep(step)
		}
	}
	e.write("\n}")
	if canSplit {
		e.printf("%sfunc %s() {\n%s}", generatedDirective, e.ownerSymbol, chunkCalls)
	}
	text := e.out.String()
	suffix := symbol.Name("", text)
	return fragment{text: strings.ReplaceAll(text, bodySuffix, suffix), registration: "host.RegisterBody(" + symbol.BodyName + suffix + ")\n"}
}

// chunkSize is the maximum statement count of a generated function that can be split. Compile time
// is superlinear in a function's length.
const chunkSize = 100

func (e *emitter) mayContainGoto() bool { return e.Syntax.MayContainGoto }

func (e *emitter) emitStep(step check.Step) {
	switch stmt := step.Stmt.(type) {
	case *ast.ExprStmt:
		typed := e.Info.Types[stmt.X]
		if _, isTuple := typed.Type.(*types.Tuple); isTuple || typed.IsVoid() {
			e.emit(stmt)
		} else if typed.Value == nil && !typed.IsNil() {
			e.printf("_ = %s", e.formatNode(stmt.X))
		}
	case *ast.ForStmt, *ast.RangeStmt, *ast.LabeledStmt:
		e.emitLoopWithCachedVars(stmt)
	case nil:
		switch {
		case step.Call != nil:
			e.printf("%s%s()", generatedDirective, e.requireEntryFunc(step.Call))
		case step.Magic > 0:
			e.printf("%s.Host.RunMagic(%d)", rt, step.Magic-1)
		default:
			e.emitVarAssignment(step)
			e.printf("; %s.Host.SetDeclaredCount(%d)", rt, step.DeclaredVarCount)
		}
	default:
		e.emit(stmt)
	}
}

func (e *emitter) emitExprList(exprs []ast.Expr) {
	for _, expr := range exprs {
		if expr != exprs[0] {
			e.write(", ")
		}
		e.setPosition(expr.Pos())
		e.emit(expr)
	}
}

// emitVarAssignment emits a declaration step as an assignment. The entry function has already
// allocated the variables.
func (e *emitter) emitVarAssignment(step check.Step) {
	var targets, temporaries, zeroCalls []string
	for i, target := range step.Targets {
		targets = append(targets, e.formatNode(target))
		temporaries = append(temporaries, makeTempName("value", i))
		if target.Name == "_" {
			targets[i] = "_"
		} else {
			zeroCalls = append(zeroCalls, rt+".Host.SetZero(&"+targets[i]+")")
		}
	}
	for i, value := range step.Values {
		e.wrapConversion(value, e.Info.TypeOf(step.Targets[i]))
	}
	switch {
	case len(step.Values) == 0:
		e.write(strings.Join(zeroCalls, "; "))
	case step.Type != nil && slices.Contains(targets, "_"): // assignment to the blank identifier would not convert the value
		e.printf("{ var %s %s = ", strings.Join(temporaries, ", "), e.formatNode(step.Type))
		e.emitExprList(step.Values)
		e.printf("; %s = %s }", strings.Join(targets, ", "), strings.Join(temporaries, ", "))
	default:
		e.printf("%s = ", strings.Join(targets, ", "))
		e.emitExprList(step.Values)
	}
}

func (e *emitter) emitResult(result *check.Result) {
	if result.Text != "" {
		return
	}
	names := make([]string, len(result.Types))
	for i := range names {
		names[i] = makeTempName("result", i)
	}
	// A statement checks for cancellation, since a generic wrapper takes longer to compile.
	cancelCheck := ""
	if call, isCall := ast.Unparen(result.Expr).(*ast.CallExpr); isCall && e.mayBlock(call) {
		e.noWrap[call] = true
		e.trackResults(call)
		cancelCheck = checkAfterCallStmt
	}
	value := e.formatNode(result.Expr)
	if e.Info.Types[result.Expr].Value != nil && e.isDenotable(result.Types[0]) {
		value = e.formatType(result.Types[0]) + "(" + value + ")"
	}
	e.printf("{ %s := %s; %s%s.Host.SetResult(&%s) }", strings.Join(names, ", "), value, cancelCheck, rt, strings.Join(names, ", &"))
}
