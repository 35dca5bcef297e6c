package shell

import (
	"errors"
	"go/scanner"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/magic"
)

// ListCompileErrors returns the syntax and type errors that a run of code would report now. It runs nothing
// and downloads nothing, so it stops at a magic that may declare names, or an import that is not available.
func (sh *Shell) ListCompileErrors(code string) (errs scanner.ErrorList) {
	if len(code) > parse.MaxBytes {
		return nil
	}
	defer sh.Session.Namespace().SaveStorages()()
	ns := sh.getDraftNamespace(cellsyntax.ParseDraft(code, magic.Resolve))
	for _, step := range parsePlan(cellsyntax.NewSource(code), sh.magicState, sh.Session.Namespace()).Steps {
		if step.Command != nil && (step.Command.Inline || step.Command.StartsLocalScope) {
			continue
		}
		if step.Command != nil {
			return nil
		}
		cell, err := sh.checkDraftSegment(ns, step.Segment)
		if errors.As(err, &errs) {
			for _, entry := range errs {
				entry.Msg = sh.Session.Demangle(entry.Msg)
			}
			return slices.DeleteFunc(errs, func(entry *scanner.Error) bool { return entry.Pos.Filename != step.Segment.Source.FileName() })
		}
		if err != nil {
			return nil
		}
		ns = cell.Namespace
	}
	return nil
}

var errImportUnavailable = errors.New("an imported package is not available")

func (sh *Shell) checkDraftSegment(ns *check.Namespace, segment *cellsyntax.Segment) (*check.Cell, error) {
	syntax, err := parse.Parse(sh.Session.Workspace().FileSet(), segment.Source)
	if err != nil {
		return nil, err
	}
	if sh.hasUnavailableImport(syntax) {
		return nil, errImportUnavailable
	}
	return ns.Check(syntax, segment.Options)
}

// hasUnavailableImport reports whether syntax imports a package that cannot be loaded without a download or a build.
func (sh *Shell) hasUnavailableImport(syntax *parse.File) bool {
	for _, spec := range syntax.Imports {
		path, _ := strconv.Unquote(spec.Path.Value) // the parser has validated it
		if _, err := sh.Session.Workspace().Import(path); err != nil {
			return true
		}
	}
	return false
}
