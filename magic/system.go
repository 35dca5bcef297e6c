package magic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

var systemMagics = []*Magic{
	{
		Name: "!", Usage: "command", Argument: ShellArgument,
		Help:   "Run a shell command. A line that is valid Go, such as !ok, is Go.",
		Syntax: cellsyntax.Syntax{Inline: true},
		Writes: Files, ListPaths: listShellWords,
		Run: runShellCommand, Export: exportShellCommand,
	},
	{
		Name: "%%bash", Aliases: []string{"%%sh"},
		Help:   "Run the cell with bash.",
		Syntax: cellsyntax.Syntax{Body: cellsyntax.TextBody},
		Writes: Files, ListPaths: listShellWords,
		Run: runBash, Export: exportBash,
	},
	{
		Name: "%env", Aliases: []string{"%set_env"}, Usage: "[NAME[=value]]", Argument: VariableArgument,
		Help:   "List, show or set environment variables, for Go and the shell.",
		Syntax: cellsyntax.Syntax{Inline: true},
		Writes: Environment, Replayed: true, ListPaths: listShellWords,
		Run: runEnv, Simulate: simulateEnv, Export: exportEnv,
	},
	{
		Name: "%cd", Usage: "[directory]", Argument: DirectoryArgument,
		Help:   "Change the working directory, for Go and the shell.",
		Syntax: cellsyntax.Syntax{Inline: true},
		Writes: Directory, Replayed: true, ListPaths: listPathArgument,
		Run: changeDirectory, Simulate: simulateChangeDirectory, Export: exportChangeDirectory,
	},
	{
		Name:       "%pwd",
		Help:       "Show the working directory.",
		Syntax:     cellsyntax.Syntax{Inline: true},
		Isolatable: true,
		Run:        printDirectory, Export: exportPrintDirectory,
	},
	{
		Name: "%get", Usage: "path[@version]...",
		Help:   "Fetch a module and pin its version, or add the local module in ./dir.",
		Writes: Modules,
		Run:    runGet, Simulate: simulateGet, Export: exportNothing,
	},
	{
		Name: "%package", Usage: "./dir",
		Help:   "Import the names of a local package, including the unexported ones.",
		Writes: Modules | Names, Replayed: true,
		Run: runPackage, Simulate: simulatePackage,
	},
}

// listShellWords returns the words of the arguments and of the body.
func listShellWords(command cellsyntax.Command) []string {
	text := command.Args
	if command.Body == cellsyntax.TextBody {
		text += " " + command.BodyText()
	}
	return wire.SplitShellWords(text)
}

func listPathArgument(command cellsyntax.Command) []string {
	return []string{cellsyntax.Unquote(command.Args)}
}

func runShellCommand(ctx context.Context, c *Call) error {
	if runtime.GOOS == "windows" {
		return c.Session.RunCommand(ctx, []string{"cmd", "/C", c.Args})
	}
	return c.Session.RunCommand(ctx, []string{selectShell(), "-c", c.Args})
}

// selectShell returns the absolute path of bash if it is installed, and otherwise that of sh.
func selectShell() string {
	if path, err := exec.LookPath("bash"); err == nil {
		return path
	}
	return "/bin/sh"
}

func exportShellCommand(g Generator, command cellsyntax.Command) string {
	return formatCheckedCall(g, `%s(%q, "-c", %s)`, g.UseSupportFunc("Command"), filepath.Base(selectShell()), QuoteText(command.Args))
}

// runBash passes the script in a file, because the size of an argument is limited.
func runBash(ctx context.Context, c *Call) error {
	dir, err := c.Session.Workspace().TempDir()
	if err != nil {
		return err
	}
	script, err := os.CreateTemp(dir, "cell-*.sh")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(script.Name()) }()
	_, err = script.WriteString(c.BodyText() + "\n")
	if err := errors.Join(err, script.Close()); err != nil {
		return err
	}
	return c.Session.RunCommand(ctx, slices.Concat([]string{"bash", script.Name()}, strings.Fields(c.Args)))
}

func exportBash(g Generator, command cellsyntax.Command) string {
	return formatCheckedCall(g, `%s("bash", "-c", %s, %s)`, g.UseSupportFunc("Command"), QuoteText(command.BodyText()), quoteList("bash", strings.Fields(command.Args)))
}

// parseEnvArgs parses NAME, NAME=value or NAME value.
func parseEnvArgs(args string) (name, value string, hasValue bool) {
	end := strings.IndexAny(args, "= \t")
	if end < 0 {
		return args, "", false
	}
	value = strings.TrimPrefix(strings.TrimSpace(args[end:]), "=")
	return args[:end], cellsyntax.Unquote(strings.TrimSpace(value)), true
}

func runEnv(ctx context.Context, c *Call) error {
	name, value, hasValue := parseEnvArgs(c.Args)
	if hasValue {
		_, err := c.Session.Configure(ctx, wire.Environment{Env: []string{name + "=" + value}})
		return err
	}
	environment, err := c.Session.Configure(ctx, wire.Environment{})
	if err != nil {
		return err
	}
	if name != "" {
		value, ok := lookupEnv(environment.Env, name)
		if !ok {
			return fmt.Errorf("%%env: environment variable %s is not set", name)
		}
		c.Printf("%s\n", value)
		return nil
	}
	for _, entry := range slices.Sorted(slices.Values(environment.Env)) {
		if key, _, _ := strings.Cut(entry, "="); isCredentialName(key) {
			c.Printf("%s=<hidden; %%env %[1]s shows it>\n", key)
		} else {
			c.Printf("%s\n", entry)
		}
	}
	return nil
}

// isCredentialName selects the variables that a listing masks, because it is saved with the notebook.
func isCredentialName(name string) bool {
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"},
		func(word string) bool { return strings.Contains(strings.ToUpper(name), word) })
}

func simulateEnv(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	if name, value, hasValue := parseEnvArgs(command.Args); hasValue {
		s.Environment.Env = append(s.Environment.Env, name+"="+value)
		s.Session.Workspace().SetEnv(s.Environment.Env)
	}
	return nil
}

func exportEnv(g Generator, command cellsyntax.Command) string {
	name, value, hasValue := parseEnvArgs(command.Args)
	if !hasValue {
		return ""
	}
	return formatCheckedCall(g, "%s(%q, %q)", g.Qualify("os", "Setenv"), name, value)
}

// parseDirectoryArg returns the operand of %cd, which defaults to the home directory.
func parseDirectoryArg(args string) string { return cellsyntax.Unquote(cmp.Or(args, "~")) }

func changeDirectory(ctx context.Context, c *Call) error {
	dir, err := expandHome(parseDirectoryArg(c.Args))
	if err != nil {
		return err
	}
	_, err = c.Session.Configure(ctx, wire.Environment{Dir: dir})
	return err
}

// simulateChangeDirectory accepts a missing directory, because an earlier cell may create it.
func simulateChangeDirectory(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	dir, err := expandHome(parseDirectoryArg(command.Args))
	if err != nil {
		return err
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.Environment.Dir, dir)
	}
	s.Environment.Dir = dir
	s.Cell.Dirs = append(s.Cell.Dirs, dir)
	s.Session.Workspace().SetDir(dir)
	return nil
}

func exportChangeDirectory(g Generator, command cellsyntax.Command) string {
	dir := parseDirectoryArg(command.Args)
	expression := strconv.Quote(dir)
	if strings.HasPrefix(dir, "~") {
		expression = g.UseSupportFunc("Home") + "(" + expression + ")"
	}
	return formatCheckedCall(g, "%s(%s)", g.Qualify("os", "Chdir"), expression)
}

func printDirectory(ctx context.Context, c *Call) error {
	environment, err := c.Session.Configure(ctx, wire.Environment{})
	if err != nil {
		return err
	}
	c.Printf("%s\n", environment.Dir)
	return nil
}

func exportPrintDirectory(g Generator, _ cellsyntax.Command) string {
	return formatCheckedCall(g, `%s("pwd")`, g.UseSupportFunc("Command"))
}

func runGet(ctx context.Context, c *Call) error { return fetchModules(ctx, c.Session, c.Args) }

func simulateGet(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	return fetchModules(ctx, s.Session, command.Args)
}

func fetchModules(ctx context.Context, s *session.Session, args string) error {
	if args == "" {
		return errors.New("%get: missing module path, as in %get gonum.org/v1/gonum@v0.17.0")
	}
	for spec := range strings.FieldsSeq(args) {
		if err := s.Workspace().PinModule(ctx, spec, s.Progress()); err != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
	return nil
}
