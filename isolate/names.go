package isolate

import (
	"errors"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
)

// CheckNames returns an error that lists every input that the notebook does not define, and every
// output that the cell does not declare. syntax is nil if the cell could not be parsed. magicNames are
// the names that its magics declare.
func (s *Scope) CheckNames(syntax *parse.File, magicNames []string) error {
	if s.options.Override && syntax != nil {
		if err := s.checkDeclaresOverride(syntax); err != nil {
			return err
		}
	}
	inputs := slices.DeleteFunc(slices.Clone(s.options.Inputs), func(name string) bool { return s.namespace.Parent().Lookup(name) != nil })
	var outputs []string
	if syntax != nil {
		declared := append(check.ListTopLevelNames(syntax), magicNames...)
		outputs = slices.DeleteFunc(slices.Clone(s.options.Outputs), func(name string) bool {
			// The cell may assign to a variable of the notebook, or declare methods on a type.
			def := s.namespace.Lookup(name)
			return slices.Contains(declared, name) || (def != nil && (def.Kind == check.Var || def.Kind == check.Type))
		})
	}
	return newMissingNamesError(inputs, outputs)
}

func newMissingNamesError(inputs, outputs []string) error {
	var clauses []string
	if len(inputs) > 0 {
		clauses = append(clauses, "missing inputs, which the notebook does not have: "+strings.Join(inputs, ", "))
	}
	if len(outputs) > 0 {
		clauses = append(clauses, "missing outputs, which the cell does not declare at its top level: "+strings.Join(outputs, ", "))
	}
	if len(clauses) == 0 {
		return nil
	}
	return errors.New(strings.Join(clauses, "; "))
}

// lookupOutputs returns the definitions of the outputs. The cell must have run.
func (s *Scope) lookupOutputs() (defs []*check.Def, err error) {
	var missing []string
	for _, name := range s.options.Outputs {
		if def := s.namespace.Lookup(name); def != nil {
			defs = append(defs, def)
		} else {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, newMissingNamesError(nil, missing)
	}
	return defs, nil
}
