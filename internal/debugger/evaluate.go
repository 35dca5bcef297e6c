package debugger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/isolate"
)

// An expression is compiled as the body of a function, in an isolated scope in which the frame's locals
// are notebook variables. It runs in a transaction, so that its writes are not part of the notebook.

const expressionLabel = "expression"

// Evaluate returns the value of a Go expression in a frame or, if frameID is 0, in the notebook.
func (d *Debugger) Evaluate(ctx context.Context, expression string, frameID int) (result Variable, err error) {
	parsed, err := parser.ParseExpr(expression)
	if err != nil {
		return result, fmt.Errorf("expected a Go expression: %w", err)
	}
	if !d.session.CanInstrument() {
		return result, errors.New("expressions require the compiler, and cells are interpreted")
	}
	frame, err := d.findOptionalFrame(ctx, frameID)
	if err != nil {
		return result, err
	}
	err = d.useSession(ctx, func(v view) (err error) {
		v.namespace = v.namespace.NewNestedScope(expressionLabel)
		bound, err := d.bindLocals(ctx, v.namespace, frame, parsed)
		defer d.releaseLocals(bound)
		if err == nil {
			result, err = d.evaluateIn(ctx, v, expression[parsed.Pos()-1:parsed.End()-1], bound)
		}
		return err
	})
	if formatted, ok := errors.AsType[*output.Error](err); ok {
		err = errors.New(formatted.Name + ": " + positionPattern.ReplaceAllString(formatted.Value, ""))
	}
	return result, err
}

var positionPattern = regexp.MustCompile(`^` + expressionLabel + `:\d+:\d+: `)

func (d *Debugger) checkCode(ctx context.Context, ns *check.Namespace, code string) (*check.Cell, error) {
	source := parse.NewSource(code)
	source.Label = expressionLabel
	return d.session.Check(ctx, ns, source, check.Options{})
}

// bindLocals declares in ns, and in the worker, the locals of frame whose names occur in expression.
func (d *Debugger) bindLocals(ctx context.Context, ns *check.Namespace, frame *Frame, expression ast.Expr) (bound []wire.Variable, err error) {
	names := map[string]bool{}
	for node := range ast.Preorder(expression) {
		if name, ok := node.(*ast.Ident); ok {
			names[name.Name] = true
		}
	}
	used := slices.DeleteFunc(slices.Clone(frame.locals), func(variable local) bool { return !names[variable.Name()] })
	// A local may hide a name in the type of another, so all types are found first.
	localTypes := make([]types.Type, len(used))
	for i, variable := range used {
		localTypes[i], err = d.findLocalType(ctx, ns, variable)
		if err != nil {
			return nil, err
		}
	}
	var bindings []wire.LocalBinding
	for i, variable := range used {
		def := ns.DeclareLocal(frame.Syntax, variable.Var, cmp.Or(localTypes[i], types.Universe.Lookup("any").Type()))
		bound = append(bound, session.Variable(def))
		bindings = append(bindings, wire.LocalBinding{Variable: session.Variable(def), Handle: variable.handle, IsBoxed: localTypes[i] == nil})
	}
	return bound, d.session.Worker().BindLocals(ctx, bindings)
}

// findLocalType returns the type that variable has in an expression, or nil if there is none. A type
// parameter becomes its argument, and a local type its underlying type.
func (d *Debugger) findLocalType(ctx context.Context, ns *check.Namespace, variable local) (types.Type, error) {
	if ns.IsGlobalType(variable.Type()) {
		return variable.Type(), nil
	}
	candidates, err := d.session.Worker().FormatLocalType(ctx, variable.handle)
	for _, candidate := range candidates {
		if cell, err := d.checkCode(ctx, ns, "var candidate "+candidate); err == nil {
			return cell.Vars[0].Object.Type(), nil
		}
	}
	return nil, err
}

func (d *Debugger) releaseLocals(bound []wire.Variable) {
	var request wire.ReleaseRequest
	for _, variable := range bound {
		request.Drop = append(request.Drop, variable.ID)
	}
	d.session.Worker().ReleaseVariables(request)
}

// evaluateIn compiles and runs expression, whose locals are bound.
func (d *Debugger) evaluateIn(ctx context.Context, v view, expression string, bound []wire.Variable) (Variable, error) {
	cell, err := d.checkCode(ctx, v.namespace, "("+expression+")")
	if err != nil {
		return Variable{}, err
	}
	statement := "debuggerShow(" + expression + ")"
	switch {
	case cell.Result != nil && cell.Result.Text != "":
		return Variable{Text: cell.Result.Text}, nil
	case cell.Result == nil && expression != "nil":
		statement = expression
	}
	cell, err = d.checkCode(ctx, v.namespace, "func debuggerEvaluate(debuggerShow func(...any)) { "+statement+" }")
	if err == nil {
		err = d.session.LoadEvaluator(ctx, cell)
	}
	if err != nil {
		return Variable{}, err
	}
	var result Variable
	err = isolate.Begin(d.session).RunAndRollback(ctx, d.session.Effects().AnalyzeFuncs(cell.Namespace, cell.Declared), func() (err error) {
		result, err = d.callEvaluator(ctx, v, wire.EvaluateRequest{Symbol: cell.Declared[0].Symbol, Locals: bound})
		return err
	})
	return result, err
}

func (d *Debugger) callEvaluator(ctx context.Context, v view, request wire.EvaluateRequest) (Variable, error) {
	runCtx, cancel := context.WithTimeout(ctx, codeTimeout)
	defer cancel()
	evaluation, err := d.session.Worker().CallEvaluator(runCtx, request)
	switch fault := evaluation.Fault; {
	case err != nil:
		return Variable{}, err
	case fault != nil && fault.Kind == wire.Interrupted:
		return Variable{}, fmt.Errorf("the expression was interrupted, or did not return within %v", codeTimeout)
	case fault != nil:
		return Variable{}, d.session.NewFaultError(fault)
	}
	for _, handle := range evaluation.Handles {
		v.request.Values = append(v.request.Values, wire.ValueRef{Handle: handle})
	}
	values, err := d.describeValues(ctx, v.request, nil)
	if len(values) == 1 {
		return values[0], err
	}
	var texts []string
	for _, value := range values {
		texts = append(texts, value.Text)
	}
	return Variable{Text: strings.Join(texts, ", ")}, err
}
