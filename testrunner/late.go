package testrunner

import (
	"cmp"
	"context"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
	"gotestcell/internal/history"
	"gotestcell/internal/wire"
)

// This file handles the failures of a test after its end. As under go test, its goroutines and timers
// keep running during the later tests of the cell, unless that could defeat the rollback. The worker then
// waits for a limited time for those that can fail the test, and lets them continue after the cell.

// configureGoroutines sets the fields of request that determine when the goroutines of the test fn stop.
func configureGoroutines(request *wire.TestRequest, fn *check.Def, testEffects effects.Effects) {
	if request.Bare || !testEffects.StartsGoroutines {
		return
	}
	request.AwaitsGoroutines, request.AwaitsTimers = findLateFailures(fn, testEffects.Funcs, canFailTest)
	request.FailsExplicitly = request.AwaitsGoroutines
	if !request.FailsExplicitly && request.Fuzz == nil {
		request.AwaitsGoroutines, request.AwaitsTimers = findLateFailures(fn, testEffects.Funcs, canPanic)
	}
	if request.Fuzz != nil || conflictsWithRollback(testEffects) {
		return
	}
	request.KeepsGoroutines = testEffects.Files == 0 && !slices.ContainsFunc(testEffects.StateReads, libmodel.State.IsNetwork)
	request.RetentionKey = fn.Syntax.Source.ID + " " + request.Name
}

// conflictsWithRollback reports whether the goroutines of a test with testEffects can write notebook or
// process state, or read what the rollback restores.
func conflictsWithRollback(testEffects effects.Effects) bool {
	readsRestoredValue := func(use effects.Use) bool { return use.Async != 0 && use.Access&effects.Write != 0 }
	return len(testEffects.ListConcurrentlyAccessed()) > 0 ||
		slices.ContainsFunc(testEffects.Uses, readsRestoredValue) ||
		slices.Contains(testEffects.StateWrites, libmodel.Environment) ||
		slices.Contains(testEffects.StateWrites, libmodel.WorkingDirectory)
}

// findLateFailures reports whether the test fn, which can call callees, may fail from a goroutine, and
// whether that may be the goroutine of a timer that it does not stop. canFail inspects each go statement
// and function literal.
func findLateFailures(fn *check.Def, callees []*check.Def, canFail func(*check.Def, ast.Node) bool) (fromGoroutine, fromTimer bool) {
	var startsTimer, stopsTimer bool
	for _, def := range append(slices.Clip(callees), fn) {
		if def.Node == nil || def.Info == nil {
			continue
		}
		for node := range ast.Preorder(def.Node) {
			switch node := node.(type) {
			case *ast.GoStmt, *ast.FuncLit:
				fromGoroutine = fromGoroutine || canFail(def, node)
			case *ast.Ident:
				startsTimer = startsTimer || libmodel.TimerStarters.Contains(def.Info.Uses[node])
				stopsTimer = stopsTimer || libmodel.TimerStoppers.Contains(def.Info.Uses[node])
			}
		}
	}
	return fromGoroutine, fromGoroutine && startsTimer && !stopsTimer
}

// canFailTest reports whether the code under root, which is part of def, refers to a test that is
// declared outside it, or reaches an assertion, a panic or an exit.
func canFailTest(def *check.Def, root ast.Node) bool {
	var referenced []*check.Def
	var nonFailingReceiver ast.Node
	for node := range ast.Preorder(root) {
		if selector, isSelector := node.(*ast.SelectorExpr); isSelector && libmodel.NonFailingTestMethods.Contains(def.Info.Uses[selector.Sel]) {
			nonFailingReceiver = selector.X
		}
		ident, _ := node.(*ast.Ident)
		object := def.Info.Uses[ident]
		if object == nil || node == nonFailingReceiver {
			continue
		}
		isFree := object.Pos() < root.Pos() || object.Pos() >= root.End()
		variable, isVariable := object.(*types.Var)
		if isAbortingFunc(object) || (isVariable && isFree && !variable.IsField() && containsType(object.Type(), maxStructDepth, isTestType)) {
			return true
		}
		if callee := def.Uses[object]; callee != nil {
			referenced = append(referenced, callee)
		}
	}
	return reachesFunc(referenced, usesAbortingFunc)
}

// reachesFunc reports whether matches is true for a function among defs and their transitive dependencies.
func reachesFunc(defs []*check.Def, matches func(*check.Def) bool) bool {
	return slices.ContainsFunc(graph.Reach(defs, (*check.Def).Dependencies), func(def *check.Def) bool {
		return def.FuncDecl() != nil && def.Info != nil && matches(def)
	})
}

func usesAbortingFunc(def *check.Def) bool {
	for node := range ast.Preorder(def.Node) {
		if ident, isIdent := node.(*ast.Ident); isIdent && isAbortingFunc(def.Info.Uses[ident]) {
			return true
		}
	}
	return false
}

// isAbortingFunc reports whether object, which may be nil, fails a test without its testing.T.
func isAbortingFunc(object types.Object) bool {
	function, isFunction := object.(*types.Func)
	if !isFunction {
		return object == types.Universe.Lookup("panic")
	}
	return check.IsAssert(function) || libmodel.Lookup(function).Has(libmodel.Exits|libmodel.LogsAndExits)
}

// isTestType reports whether typ is a test, or an interface in which an assertion or mock library holds one.
func isTestType(typ types.Type) bool { return hasMethod(typ, "Errorf") || hasMethod(typ, "FailNow") }

// stopGoroutines stops the goroutines that tests have kept.
func (b *batch) stopGoroutines(ctx context.Context) {
	if b.hasGoroutines {
		b.fatalErr = cmp.Or(b.fatalErr, b.session.Worker().StopTests(context.WithoutCancel(ctx)))
	}
	b.hasGoroutines = false
}

// observeTests returns the inputs of the tests that have run, and applies their late failures.
func (b *batch) observeTests(ctx context.Context, file testFile) []history.Input {
	inputs := b.tracker.ObserveTests(ctx, file.fingerprint, file.source.Text)
	for _, failure := range b.tracker.TakeLateFailures() {
		if !b.applyLateFailure(b.tests, failure) {
			b.failReport(failure)
		}
	}
	return inputs
}

// applyLateFailure fails the test of failure, and reports whether it is among tests.
func (r *Runner) applyLateFailure(tests []Test, failure wire.LateFailure) bool {
	index := slices.IndexFunc(tests, func(test Test) bool { return test.runID == failure.RunID })
	if index < 0 {
		return false
	}
	details := r.session.Demangle(strings.TrimSpace(failure.Output))
	for _, fault := range failure.Faults {
		details = cmp.Or(details, strings.Join(r.session.NewFaultError(&fault.Fault).Traceback, "\n"))
	}
	test := &tests[index]
	test.Outcome = Failed
	test.Message = strings.TrimSpace("it failed after it had ended\n"+truncateMiddle(details)) + "\n"
	test.Output += test.Message
	return true
}

// failReport applies failure to the result of an earlier batch.
func (r *Runner) failReport(failure wire.LateFailure) {
	for _, s := range r.suites {
		p := s.report
		if p == nil {
			continue
		}
		tests := slices.Clone(p.Tests)
		if r.applyLateFailure(tests, failure) {
			r.replaceTests(p, tests)
			r.session.Sink().Display(p.renderBadge("", badgeInOtherCell))
			r.lateFailures = append(r.lateFailures, p.Result)
		}
	}
}

// TakeLateFailures returns the results of earlier cells that have failed since the last call.
func (r *Runner) TakeLateFailures() []Result {
	results := r.lateFailures
	r.lateFailures = nil
	return results
}
