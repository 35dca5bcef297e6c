package magic

import (
	"context"
	"fmt"
	"go/token"
	"regexp"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/cellsyntax"
)

var gonbMagics = []*Magic{
	{
		Name: "%%", Aliases: []string{"%main"}, Usage: "[argument]...",
		Help:   "As in gonb: parse flags, and keep the variables of the lines below local. Also %main.",
		Syntax: cellsyntax.Syntax{StartsLocalScope: true},
		Writes: Arguments, Replayed: true, ListPaths: listShellWords,
		Run: runMain, Simulate: simulateMain, Export: exportFlagParse,
	},
	{
		Name: "%args", Usage: "[argument]...",
		Help:   "Set os.Args for func main and for %%.",
		Syntax: cellsyntax.Syntax{Inline: true},
		Writes: Arguments, Replayed: true, ListPaths: listShellWords,
		Run: setArguments, Export: exportArguments,
	},
	{
		Name: "%exec", Usage: "function [argument]...",
		Help:   "Parse flags and call a function.",
		Syntax: cellsyntax.Syntax{GoPrefix: spacePattern},
		Writes: Arguments, ListPaths: listShellWords,
		Run: runExec, Simulate: simulateExec, Export: exportFlagParse,
	},
	{
		Name: "%capture", Usage: "[-a] file", Argument: FileArgument, Options: []string{"-a"},
		Help:   "Copy the text of the cell's output to a file, or with -a append it.",
		Writes: Files,
		Run:    captureOutput, Simulate: checkFileTarget,
	},
	goflagsMagic,
	{
		Name:   "%autoget",
		Help:   "Do nothing: imports are always fetched.",
		Syntax: cellsyntax.Syntax{Inline: true},
		Run:    func(context.Context, *Call) error { return nil }, Export: exportNothing,
	},
}

// gonbGetPattern matches gonb's command for pinning modules, which is equivalent to %get with the captured text.
var gonbGetPattern = regexp.MustCompile(`^!\*\s*go\s+get(?:\s+-[uvd])*((?:\s+[\w.][\w./@~+-]*)+)$`)

func setArguments(ctx context.Context, c *Call) error {
	return c.Session.Worker().SetArguments(ctx, c.Words())
}

func exportArguments(g Generator, command cellsyntax.Command) string {
	return fmt.Sprintf("%s = []string{%s}", g.Qualify("os", "Args"), quoteList("main", command.Words()))
}

func runMain(ctx context.Context, c *Call) error {
	if c.Args != "" {
		if err := setArguments(ctx, c); err != nil {
			return err
		}
	}
	if err := c.State.callInitializers(ctx, c.Host, c.Command); err != nil {
		return err
	}
	return c.Session.Worker().ParseFlags(ctx)
}

// simulateMain orders the steps as runMain does: an initializer may read os.Args, or define a flag.
func simulateMain(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	if command.Args != "" {
		if err := s.Checker.RunSource(ctx, command.NewLineSource("%args "+command.Args)); err != nil {
			return err
		}
	}
	err := s.State.callInitializers(ctx, s.Checker, command)
	s.Checker.MoveStepToEnd(command)
	return err
}

func exportFlagParse(g Generator, _ cellsyntax.Command) string {
	if !g.IsImported("flag") {
		return ""
	}
	return g.Qualify("flag", "Parse") + "()"
}

// callInitializers calls each version of a func init_name once. gonb calls them in every new process.
func (s *State) callInitializers(ctx context.Context, interpreter Interpreter, command cellsyntax.Command) error {
	for _, def := range interpreter.Namespace().ListVisibleDefs() {
		if !isInitializer(def) || s.calledInitializers[def.Symbol] {
			continue
		}
		if err := interpreter.RunSource(ctx, command.NewLineSource(def.Name+"()")); err != nil {
			return err
		}
		// A testcell rolls the call back.
		s.calledInitializers[def.Symbol] = interpreter.Namespace().IsolatedScope() == nil
	}
	return nil
}

func isInitializer(def *check.Def) bool {
	if def.Kind != check.Func || !strings.HasPrefix(def.Name, "init_") {
		return false
	}
	signature := def.FuncDecl().Type
	return signature.Params.NumFields() == 0 && signature.Results.NumFields() == 0
}

// parseExec returns the function of an %exec command, and the command with the remaining arguments.
func parseExec(command cellsyntax.Command) (function string, main cellsyntax.Command, err error) {
	function, command.Args, _ = strings.Cut(command.Args, " ")
	if !token.IsIdentifier(function) {
		err = fmt.Errorf("%%exec: expected the name of a function, found %q", function)
	}
	return function, command, err
}

func runExec(ctx context.Context, c *Call) error {
	function, main, err := parseExec(c.Command)
	if err != nil {
		return err
	}
	c.Command = main
	if err := runMain(ctx, c); err != nil {
		return err
	}
	return c.Host.RunSource(ctx, c.NewLineSource(function+"()"))
}

func simulateExec(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	function, main, err := parseExec(command)
	if err != nil {
		return err
	}
	if err := simulateMain(ctx, s, main); err != nil {
		return err
	}
	return s.Checker.RunSource(ctx, command.NewLineSource(function+"()"))
}
