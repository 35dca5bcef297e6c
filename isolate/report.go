package isolate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/output"
	"gotestcell/internal/sliceset"
	"gotestcell/internal/wire"
)

// FormatUnrestored returns the notice that lists variables with their skip reasons, or "" if there are none.
func FormatUnrestored(variables []wire.SavedVariable) string {
	var names, clauses []string
	reasons := map[string][]string{}
	for _, variable := range variables {
		if reasons[variable.Name] == nil {
			names = append(names, variable.Name)
		}
		for _, reason := range variable.SkipReasons {
			reasons[variable.Name] = sliceset.Add(reasons[variable.Name], reason)
		}
	}
	for _, name := range names {
		clauses = append(clauses, name+" "+strings.Join(reasons[name], " and "))
	}
	if len(clauses) == 0 {
		return ""
	}
	return "Not rolled back: " + strings.Join(clauses, "; ") + ".\n"
}

// printNotices reports the changes that outlive the scope although the user did not request it.
func (s *Scope) printNotices(promoted promotion, restored wire.RestoreReply) {
	sink := s.session.Sink()
	unrestored := slices.DeleteFunc(s.transaction.ListUnrestorable(), func(variable wire.SavedVariable) bool {
		return s.options.Shared || slices.Contains(s.options.Outputs, variable.Name)
	})
	if len(unrestored) > 0 {
		sink.Stream(output.Stderr, FormatUnrestored(unrestored))
	}
	if len(promoted.implicitMethods) > 0 {
		sink.Stream(output.Stderr, "Also kept, since an output needs it for an interface: "+strings.Join(promoted.implicitMethods, ", ")+".\n")
	}
	if restored.Deferred {
		sink.Stream(output.Stderr, "A library call is still running. The rollback is deferred until it returns, and cells that depend on it wait.\n")
	}
}

// printDebugReport displays the report of the debug option.
func (s *Scope) printDebugReport(outputs []*check.Def, restored wire.RestoreReply) {
	var saved, keptNames []string
	for _, variable := range s.transaction.saved {
		saved = append(saved, fmt.Sprintf("%s (%d bytes)", variable.Name, variable.Bytes))
	}
	for _, def := range outputs {
		keptNames = append(keptNames, def.Name)
	}
	if s.lastResult != nil {
		keptNames = append(keptNames, check.LastResult)
	}
	formatList := func(items []string) string { return cmp.Or(strings.Join(items, ", "), "nothing") }
	s.session.Sink().Display(output.Text(fmt.Sprintf("engine:   %s\nsaved:    %s\nrestored: %s\nkept:     %s",
		s.session.Demangle(s.engine.String()), formatList(saved), formatList(restored.Changed), formatList(keptNames))))
}
