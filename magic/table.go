// Package magic implements the magic commands.
//
// It is a dispatch table. Each row, a [Magic], declares the command's syntax and its side effects,
// and holds three interpretations of it: Run (the concrete semantics, on a live session), Simulate
// (the abstract semantics, for static analysis) and Export (the translation to Go). No other package
// refers to a magic by name, so a new magic is one row and its functions, in one file.
package magic

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/suggest"
	"gotestcell/isolate"
)

// Resources is a set of the kinds of state that a magic can access.
type Resources uint8

const (
	// Names are the notebook's definitions.
	Names Resources = 1 << iota
	// Configuration is the settings of %config.
	Configuration
	// Directory is the working directory.
	Directory
	// Environment is the environment variables.
	Environment
	// Arguments are os.Args.
	Arguments
	// Modules are the selected module versions.
	Modules
	// Files are the file system and everything else outside the worker.
	Files

	// ProcessState is the state that affects later cells without being named in them.
	ProcessState = Configuration | Directory | Environment | Arguments | Modules
)

// ArgumentKind selects the completions of a magic's arguments.
type ArgumentKind int

const (
	// OptionArgument is one of Magic.Options.
	OptionArgument ArgumentKind = iota
	// FileArgument is a path, or an option if it starts with a hyphen.
	FileArgument
	// DirectoryArgument is the path of a directory.
	DirectoryArgument
	// ShellArgument is a word of a shell command.
	ShellArgument
	// NameArgument is the name of a definition.
	NameArgument
	// VariableArgument is the name of an environment variable.
	VariableArgument
	// MagicArgument is the name of a magic.
	MagicArgument
)

// Magic is a row of the table. The zero value of each effect field is "none", except that a magic
// is rejected in an isolated call and by export unless it declares otherwise.
type Magic struct {
	// Name includes the prefix: "%env", "%%testcell" or "!". Aliases are gonb's and IPython's names.
	Name    string
	Aliases []string
	// Usage is the synopsis of the arguments, and Help is one sentence.
	Usage, Help string
	// Argument and Options determine the completions.
	Argument ArgumentKind
	Options  []string
	cellsyntax.Syntax

	// Reads contains Names if the arguments may refer to definitions.
	Reads Resources
	// Writes is the state that the magic may modify, excluding the effects of Go that it runs.
	Writes Resources
	// Replayed is true if %replay repeats the magic. A magic that ran Go is always repeated.
	Replayed bool
	// Isolatable is true if a testcell rolls back all that the magic does. See [Isolate].
	Isolatable bool
	// ListPaths, if not nil, returns the words of a command that may name input files.
	ListPaths func(cellsyntax.Command) []string
	// ParseTestcell is not nil for a cell magic that runs its body in a transaction.
	ParseTestcell func(args string) (isolate.Options, error)

	// Run executes the magic. A cell magic with a GoBody returns before its body runs.
	Run func(context.Context, *Call) error
	// Simulate applies the magic's effects on type checking. It is nil if there are none.
	Simulate func(context.Context, *Simulation, cellsyntax.Command) error
	// Export returns the equivalent Go statements. It is nil if a program has no equivalent.
	Export func(Generator, cellsyntax.Command) string
}

// table is assigned in init because %help refers to it, which would be an initialization cycle.
var table []*Magic

func init() {
	table = slices.Concat(
		testcellMagics, testMagics, staleMagics, systemMagics, sessionMagics, goroutineMagics, debugMagics, undoMagics, configMagics,
		namespaceMagics, timeMagics, timeitMagics, fileMagics, helpMagics, gonbMagics)
}

// Table returns every magic, in the order of %help. The caller must not modify it.
func Table() []*Magic { return table }

// Lookup returns the magic with the given name or alias, or nil.
func Lookup(name string) *Magic {
	for _, magic := range table {
		if magic.Name == name || slices.Contains(magic.Aliases, name) {
			return magic
		}
	}
	return nil
}

// Resolve is the cellsyntax.Resolver of the table. The line must be trimmed and not empty.
func Resolve(line string) (cellsyntax.Command, error) {
	line = gonbGetPattern.ReplaceAllString(line, "%get $1")
	name := strings.Fields(line)[0]
	if err := checkSupported(name); err != nil {
		return cellsyntax.Command{}, err
	}
	if strings.HasPrefix(line, "!") {
		name = "!"
	} else if end := strings.IndexAny(name, "(-"); end > 0 {
		name = name[:end]
	}
	magic := Lookup(name)
	if magic == nil {
		var names []string
		for _, magic := range table {
			// A magic of the other kind, line or cell, is a candidate only if it has the same name.
			isSameKind := strings.HasPrefix(magic.Name, "%%") == strings.HasPrefix(name, "%%")
			if isSameKind || strings.TrimLeft(magic.Name, "%") == strings.TrimLeft(name, "%") {
				names = append(names, magic.Name)
			}
		}
		return cellsyntax.Command{}, fmt.Errorf("unknown magic %s%s; %%help lists them all", name, suggest.Hint(name, names))
	}
	return cellsyntax.Command{Syntax: magic.Syntax, Name: magic.Name, Args: strings.TrimSpace(line[len(name):])}, nil
}

// Synopsis returns the magic's name followed by its usage.
func (m *Magic) Synopsis() string {
	if m.Name == "!" {
		return m.Name + m.Usage
	}
	return strings.TrimSpace(m.Name + " " + m.Usage)
}
