package export

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/graph"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/shell"
	"gotestcell/magic"
)

// generateBody returns the statements of the current cell.
func (e *exporter) generateBody() string {
	var parts []string
	for i, segment := range e.cell.Steps {
		var text string
		switch {
		case segment.Command != nil:
			text = e.exportMagic(*segment.Command)
		case segment.ScratchOf != "":
			e.omitTiming(segment)
		default:
			text = e.generateStatements(segment.Go, segment.Inline)
			e.declareNamespace(segment.Go.Namespace)
			if i < len(e.cell.Steps)-1 && parse.HasDeferOrReturn(segment.Go.Syntax.Stmts...) {
				text = "func() {\n" + strings.TrimSpace(text) + "\n}()"
			}
		}
		text = strings.TrimSpace(text)
		if text != "" {
			parts = append(parts, text)
		}
	}
	e.declareNamespace(e.cell.Inside)
	e.writtenStates = append(e.writtenStates, e.listStateWrites()...)
	if !e.forTests {
		e.statesWrittenByRun = append(e.statesWrittenByRun, e.listStateWrites()...)
	}
	if e.cell.Testcell != nil && !e.cell.Testcell.Shared && !e.forTests {
		parts = slices.Concat(e.generateProcessRollback(), e.generateRollback(), parts)
	}
	if len(parts) > 0 && slices.Contains(e.cell.Tags, nbexec.TagRaises) {
		parts = slices.Insert(parts, 0, "defer "+e.useNotebookSupport("system.go", "AllowFailure")+"()")
	}
	return strings.Join(parts, "\n")
}

func (e *exporter) omitTiming(segment shell.CheckedStep) {
	for _, def := range segment.Effects.ListVars(effects.Write) {
		if !def.IsPrivate() && !e.forTests {
			e.warnf("%s is left out, so the exported code does not change %s there", segment.ScratchOf, def.Name)
		}
	}
}

// checkExits rejects a successful exit, which ends only a cell in the kernel but would end the
// exported program.
func (e *exporter) checkExits() {
	isLastCell := e.cell == e.cells[len(e.cells)-1] && len(e.tests) == 0 && !e.forTests
	e.cell.VisitCode(false, func(typed *check.TypedSyntax, root ast.Node) {
		for node := range ast.Preorder(root) {
			call, ok := node.(*ast.CallExpr)
			if !ok {
				continue
			}
			if fn, ok := check.FindCallee(typed.Info, call).(*types.Func); !ok || !libmodel.Lookup(fn).Has(libmodel.Exits|libmodel.LogsAndExits) {
				continue
			} else if slices.Contains(e.cell.Tags, nbexec.TagRaises) {
				e.rejectf("%s ends only this cell, but would end the whole program; panic instead", fn.FullName())
			} else if status := getExitStatus(typed, fn, call); !isLastCell && (status == nil || constant.Sign(status) == 0) {
				e.rejectf("%s(0) ends only this cell, but would end the whole program; return instead", fn.FullName())
			}
		}
	})
}

func getExitStatus(typed *check.TypedSyntax, fn *types.Func, call *ast.CallExpr) constant.Value {
	if libmodel.Lookup(fn).Has(libmodel.Exits) {
		return typed.Info.Types[call.Args[0]].Value
	}
	return constant.MakeInt64(1)
}

// exportMagic returns the Go that is equivalent to command.
func (e *exporter) exportMagic(command cellsyntax.Command) string {
	export := magic.Lookup(command.Name).Export
	if export == nil {
		e.rejectf("line %d: %s has no counterpart in a Go program", command.Line, command.Name)
		return ""
	}
	return export(magicGenerator{e}, command)
}

// magicGenerator implements magic.Generator.
type magicGenerator struct{ exporter *exporter }

func (g magicGenerator) Qualify(path, name string) string {
	return g.exporter.importPackage(path, path[strings.LastIndexByte(path, '/')+1:]) + "." + name
}

func (g magicGenerator) UseSupportFunc(name string) string {
	return g.exporter.useNotebookSupport("system.go", name)
}

func (g magicGenerator) IsImported(path string) bool { return g.exporter.byKey["import "+path] != nil }

// usesTesting reports whether an entity is a test, or needs a package that only tests should.
func (e *exporter) usesTesting(n *entity) bool {
	return slices.ContainsFunc(graph.Reach([]*entity{n}, e.listReferences), func(used *entity) bool {
		return used.path == "testing" || isTestify(used.path) || e.isTest[used]
	})
}

func (e *exporter) listReferences(n *entity) []*entity { return e.findReferences(n.code) }

func isTestify(path string) bool { return path == check.AssertPath || path == check.RequirePath }
