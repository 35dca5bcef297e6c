package shell

import (
	"context"
	"go/token"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/complete"
	"gotestcell/internal/analysis/inspect"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/session"
	"gotestcell/internal/toolchain"
	"gotestcell/internal/wire"
	"gotestcell/magic"
)

// Indent is one level of indentation in a console.
const Indent = "    "

// Completeness determines whether a console runs its input or reads another line.
type Completeness int

// The values of Completeness. Invalid code is run too, which reports its error.
const (
	Complete Completeness = iota
	Incomplete
	Invalid
)

// CheckCompleteness also returns the indentation of the next line of incomplete code.
func CheckCompleteness(code string) (Completeness, string) {
	code = cellsyntax.NewSource(code).Code
	if cellsyntax.ParseQuery(code) != nil {
		return Complete, ""
	}
	draft := cellsyntax.ParseDraft(code, magic.Resolve)
	if endState := parse.ScanToEnd(draft.GoCode); endState.IsIncomplete() {
		depth := endState.Depth()
		switch {
		case endState.Literal == token.STRING, endState.Literal != token.ILLEGAL && depth == 0:
			depth = 0
		case endState.ExpectsToken:
			depth = max(depth, 1)
		}
		return Incomplete, strings.Repeat(Indent, depth)
	}
	lastLine := code[strings.LastIndexByte(code, '\n')+1:]
	continuesCommand := draft.LocateCursor(len(code)).InMagic && parse.CountCommandLines(strings.TrimSpace(lastLine)+"\nnext") > 1
	if continuesCommand || (draft.IsBlock && strings.TrimSpace(lastLine) != "") {
		return Incomplete, ""
	}
	if _, err := parse.Parse(token.NewFileSet(), parse.Source{Code: draft.GoCode}); err != nil {
		return Invalid, ""
	}
	return Complete, ""
}

// packageIndex provides completion and inspection with the packages that need no download.
type packageIndex struct {
	*toolchain.Workspace
	toolchain *toolchain.Toolchain
}

func (p packageIndex) StdPackages(name string) []string { return p.toolchain.FindStdPackages(name) }
func (p packageIndex) StdPaths() []string               { return p.toolchain.ListStdPaths() }

func (sh *Shell) newPackageIndex() packageIndex {
	return packageIndex{sh.Session.Workspace(), sh.Session.Toolchain()}
}

func (sh *Shell) newDescriber(ctx context.Context, showSource bool) inspect.Describer {
	return inspect.Describer{Library: sh.newPackageIndex(), IncludeSource: showSource, FormatValue: func(def *check.Def) string {
		selection := wire.Selection{Variables: []wire.Variable{session.Variable(def)}, Concurrent: sh.Session.ConcurrentVariables()}
		texts, _ := sh.Session.Worker().FormatValues(ctx, selection) // the next cell reports a worker exit
		return strings.Join(texts, "")
	}}
}

// getDraftNamespace returns the names that are in scope for the Go of draft.
func (sh *Shell) getDraftNamespace(draft *cellsyntax.Draft) *check.Namespace {
	return sh.magicState.GetBodyNamespace(sh.Session.Namespace(), draft.Commands)
}

// Inspect describes the name at the byte offset, with its source if detailLevel is positive. It
// returns "" if there is no description.
func (sh *Shell) Inspect(ctx context.Context, code string, offset, detailLevel int) string {
	if len(code) > parse.MaxBytes {
		return ""
	}
	draft := cellsyntax.ParseDraft(code, magic.Resolve)
	describer := sh.newDescriber(ctx, detailLevel > 0)
	cursor := draft.LocateCursor(offset)
	if !cursor.InMagic {
		return sh.Session.Demangle(describer.DescribeCursor(sh.getDraftNamespace(draft), draft.GoCode, offset))
	}
	start, end := complete.FindIdentBounds(code, offset)
	if word := code[start:end]; strings.ContainsAny(cursor.Before, " (") && sh.Session.Namespace().Lookup(word) != nil {
		return sh.Session.Demangle(describer.DescribeExpression(sh.Session.Namespace(), word))
	}
	text, _ := magic.FormatHelp(strings.TrimSpace(cursor.Before + cursor.After))
	return text
}
