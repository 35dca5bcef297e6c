package nbexec

import (
	"context"
	"errors"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/suggest"
)

// Parameters are the pending values for the cells that are tagged as parameters.
type Parameters struct {
	values   map[string]string
	lastCell *notebook.Cell
	// declaredNames are the variables of those cells so far.
	declaredNames []string
	// defsBefore are the definitions from before the current cell.
	defsBefore []*check.Def
}

func isParametersCell(cell *notebook.Cell) bool {
	return IsExecutable(cell) && slices.Contains(cell.Tags, TagParameters)
}

// NewParameters returns the overrides for file. values maps variable names to values in command-line syntax.
func NewParameters(file *notebook.Notebook, values map[string]string) (*Parameters, error) {
	p := &Parameters{values: values}
	for _, cell := range file.Cells {
		if isParametersCell(cell) {
			p.lastCell = cell
		}
	}
	if p.lastCell == nil && len(values) > 0 {
		return nil, fmt.Errorf("%s: no cell that runs is tagged %q, so there is nothing to override", file.Path, TagParameters)
	}
	return p, nil
}

// BeginCell must be called before cell runs.
func (p *Parameters) BeginCell(s *session.Session, cell *notebook.Cell) {
	if isParametersCell(cell) {
		p.defsBefore = s.Namespace().ListVisibleDefs()
	}
}

// ApplyOverrides overrides the variables that cell has just declared, if it is tagged as parameters.
func (p *Parameters) ApplyOverrides(ctx context.Context, s *session.Session, cell *notebook.Cell) error {
	if !isParametersCell(cell) {
		return nil
	}
	var errs []error
	for _, def := range s.Namespace().ListVisibleDefs() {
		if def.Name == check.LastResult || slices.ContainsFunc(p.defsBefore, func(old *check.Def) bool { return old.Pos == def.Pos }) {
			continue
		}
		text, hasValue := p.values[def.Name]
		if def.Kind == check.Var || hasValue {
			p.declaredNames = append(p.declaredNames, def.Name)
		}
		if hasValue {
			if err := overrideVariable(ctx, s, def, text); err != nil {
				errs = append(errs, fmt.Errorf("parameter %s: %w", def.Name, err))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		if cell == p.lastCell && !slices.Contains(p.declaredNames, name) {
			errs = append(errs, fmt.Errorf("unknown parameter %q%s; %s declares: %s",
				name, suggest.Hint(name, p.declaredNames), FormatCellName(cell), strings.Join(p.declaredNames, ", ")))
		}
	}
	return errors.Join(errs...)
}

// overrideVariable assigns in an isolated scope, so that the notebook gains no name and no last result.
func overrideVariable(ctx context.Context, s *session.Session, def *check.Def, text string) error {
	if def.Kind != check.Var {
		return fmt.Errorf("it is a %s, but only a variable can be overridden", def.Kind)
	}
	code, err := generateAssignment(def.Name, def.Object.Type(), text)
	if err == nil {
		scratch := s.Namespace().NewIsolatedScope(check.IsolatedScope{ID: "parameter"})
		var cell *check.Cell
		if cell, err = s.Check(ctx, scratch, parse.NewSource(code), check.Options{NoResult: true}); err == nil {
			_, err = s.Execute(ctx, cell, session.RunOptions{KeepLastResult: true})
			err = errors.Join(err, s.Discard(ctx, scratch, nil, true))
		}
	}
	if formatted, ok := errors.AsType[*output.Error](err); ok {
		err = errors.New(formatted.Value)
	}
	if err != nil {
		typ := types.TypeString(def.Object.Type(), func(pkg *types.Package) string { return strings.TrimSuffix(pkg.Name(), "main") })
		return fmt.Errorf("%q is not a valid %s: %w", text, typ, err)
	}
	// The source still has the default. The value may be a secret, so it is not saved.
	s.Sink().Display(output.Text(def.Name + " was set on the command line"))
	return nil
}
