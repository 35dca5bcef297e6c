package magic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/complete"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/session"
	"gotestcell/internal/suggest"
	"gotestcell/internal/wire"
)

var kindNames = []string{"var", "const", "type", "func", "method", "import"}

var namespaceMagics = []*Magic{
	{
		Name: "%who", Aliases: []string{"%whos", "%list", "%ls"}, Usage: "[kind]...", Options: kindNames,
		Help:       "List the notebook's names, with types, sizes and defining cells.",
		Isolatable: true,
		Run:        printDefinitions, Export: exportNothing,
	},
	{
		Name: "%rm", Aliases: []string{"%remove"}, Usage: "name...", Argument: NameArgument,
		Help:  "Remove names; T.m is a method.",
		Reads: Names, Writes: Names, Replayed: true,
		Run: removeDefinitions, Simulate: simulateRemove, Export: exportNothing,
	},
	{
		Name:   "%reset",
		Help:   "Remove every name, and start a new worker.",
		Writes: Names,
		Run:    resetNotebook, Simulate: simulateReset, Export: exportNothing,
	},
}

// ListDefinitions returns the definitions that a cell can refer to in ns, including methods.
func ListDefinitions(ns *check.Namespace) []*check.Def {
	var defs []*check.Def
	for _, def := range ns.ListVisibleDefs() {
		if def.Name == check.LastResult {
			continue
		}
		defs = append(defs, def)
		for _, method := range def.Methods {
			if !method.IsPrivate() || def.IsPrivate() {
				defs = append(defs, method)
			}
		}
	}
	return defs
}

func printDefinitions(ctx context.Context, c *Call) error {
	kinds := strings.Fields(c.Args)
	for _, kind := range kinds {
		if !slices.Contains(kindNames, kind) {
			return fmt.Errorf("%%who: unknown kind %s; expected one of %s", kind, strings.Join(kindNames, ", "))
		}
	}
	ns := c.Host.Namespace()
	defs := slices.DeleteFunc(ListDefinitions(ns), func(def *check.Def) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, def.Kind.String())
	})
	if len(defs) == 0 {
		c.Printf("There are no names yet.\n")
		return nil
	}
	sizes, err := formatSizes(ctx, c.Session, defs)
	if err != nil {
		return err
	}
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(writer, "Name\tKind\tType\tSize\tCell")
	for _, def := range defs {
		cellLabel := c.Session.Demangle(ns.FileSet().Position(def.Pos).Filename)
		_, _ = fmt.Fprintf(writer, "%s\t%s\t%s\t%s\t%s\n", def.Name, def.Kind, formatTypeColumn(def), sizes[def], cellLabel)
	}
	err = writer.Flush()
	c.Printf("%s", text.String())
	return err
}

func formatTypeColumn(def *check.Def) string {
	const maxWidth = 60
	switch {
	case def.Err != nil:
		return "(invalid; " + def.Name + "? shows the error)"
	case def.Kind == check.Import:
		return def.Path
	}
	text := []rune(complete.FormatSignature(def.Object))
	if len(text) > maxWidth {
		text = append(text[:maxWidth-1], '…')
	}
	return string(text)
}

// formatSizes returns the size of the memory reachable from each valid variable among defs.
func formatSizes(ctx context.Context, s *session.Session, defs []*check.Def) (map[*check.Def]string, error) {
	vars := slices.DeleteFunc(slices.Clone(defs), func(def *check.Def) bool { return def.Kind != check.Var || def.Err != nil })
	selection := wire.Selection{Concurrent: s.ConcurrentVariables()}
	for _, def := range vars {
		selection.Variables = append(selection.Variables, session.Variable(def))
	}
	sizes, err := s.Worker().MeasureSizes(ctx, selection)
	formatted := map[*check.Def]string{}
	for i, size := range sizes {
		formatted[vars[i]] = formatByteCount(size)
	}
	return formatted, errors.Join(err, ctx.Err())
}

// methodNameReplacer converts (*T).m and gonb's T~m to T.m.
var methodNameReplacer = strings.NewReplacer("~", ".", "*", "", "(", "", ")", "")

// unbindNames returns a fork of ns without the definitions that command names, and those definitions.
// A type's methods are removed with it.
func unbindNames(ns *check.Namespace, command cellsyntax.Command) (fork *check.Namespace, removed []*check.Def, err error) {
	if err := requireNotebookScope(ns, command); err != nil {
		return nil, nil, err
	}
	bindings := map[string]*check.Def{}
	for name := range strings.FieldsSeq(strings.ReplaceAll(command.Args, ",", " ")) {
		def := ns.Get(methodNameReplacer.Replace(name))
		if def == nil || def.Key != def.Name {
			var names []string
			for _, def := range ListDefinitions(ns) {
				names = append(names, def.Name)
			}
			return nil, nil, fmt.Errorf("%%rm: undefined name %s%s; nothing was removed", name, suggest.Hint(name, names))
		}
		bindings[def.Key] = nil
		removed = append(removed, def)
	}
	if len(bindings) == 0 {
		return nil, nil, errors.New("%rm: missing names to remove; %who lists them")
	}
	for _, def := range ns.ListDefs() { // Def.Methods omits invalid methods
		receiver, _, _ := strings.Cut(def.Key, ".")
		if _, isRemoved := bindings[receiver]; isRemoved && def.Kind == check.Method {
			bindings[def.Key] = nil
			removed = append(removed, def)
		}
	}
	return ns.Rebind(bindings), removed, nil
}

func removeDefinitions(ctx context.Context, c *Call) error {
	fork, _, err := unbindNames(c.Host.Namespace(), c.Command)
	if err != nil {
		return err
	}
	// Report the dependents that became invalid.
	for _, change := range fork.ListChanges() {
		wasValid := change.Old != nil && change.Old.Err == nil
		if def := change.New; wasValid && def != nil && def.Err != nil && def.Key == def.Name {
			c.Printf("%s\n", def.FormatError())
		}
	}
	return c.Session.Apply(ctx, fork)
}

func simulateRemove(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	fork, removed, err := unbindNames(s.Checker.Namespace(), command)
	if err != nil {
		return err
	}
	s.Cell.Removed = append(s.Cell.Removed, removed...)
	s.Checker.SetNamespace(fork)
	return nil
}

func validateReset(ns *check.Namespace, command cellsyntax.Command) error {
	// IPython's -f suppresses a confirmation prompt, which does not exist here.
	if command.Args != "" && command.Args != "-f" {
		return fmt.Errorf("%%reset: unexpected argument %q; %%rm removes single names", command.Args)
	}
	return requireNotebookScope(ns, command)
}

func resetNotebook(_ context.Context, c *Call) error {
	if err := validateReset(c.Host.Namespace(), c.Command); err != nil {
		return err
	}
	c.Session.Reset()
	c.Host.ClearHistory(c.Line)
	clear(c.State.calledInitializers)
	return nil
}

func simulateReset(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	if err := validateReset(s.Checker.Namespace(), command); err != nil {
		return err
	}
	s.Checker.SetNamespace(s.Session.Namespace()) // a simulation commits nothing, so this is empty
	s.Cell.Reset = true
	clear(s.State.calledInitializers)
	return nil
}
