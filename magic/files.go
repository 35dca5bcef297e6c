package magic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
)

var fileMagics = []*Magic{
	{
		Name: "%load", Usage: "file", Argument: FileArgument,
		Help: "Put a file's text into the cell.",
		Run:  loadFile, Simulate: simulateLoadFile, Export: exportNothing,
	},
	{
		Name: "%run", Usage: "notebook.ipynb", Argument: FileArgument,
		Help: "Run another notebook's cells here.",
		Run:  runNotebook, Simulate: simulateRunNotebook, Export: exportNothing,
	},
	{
		Name: "%%writefile", Aliases: []string{"%%file"}, Usage: "[-a] file", Argument: FileArgument, Options: []string{"-a"},
		Help:   "Write the cell to a file, or with -a append it.",
		Syntax: cellsyntax.Syntax{Body: cellsyntax.TextBody},
		Writes: Files,
		Run:    writeFile, Simulate: checkFileTarget, Export: exportWriteFile,
	},
}

// fileTarget is the parsed arguments "[-a] file".
type fileTarget struct {
	path     string
	isAppend bool
}

func parseFileTarget(command cellsyntax.Command) (fileTarget, error) {
	words := command.Words()
	paths := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "-a" || word == "--append" })
	if len(paths) != 1 || strings.HasPrefix(paths[0], "-") {
		return fileTarget{}, fmt.Errorf(`%s: expected one file name, as in %[1]s -a "my notes.txt"`, command.Name)
	}
	return fileTarget{path: paths[0], isAppend: len(paths) < len(words)}, nil
}

func (t fileTarget) openFile(ctx context.Context, c *Call) (*os.File, error) {
	path, err := ResolvePath(ctx, c.Session, t.path)
	if err != nil {
		return nil, err
	}
	mode := os.O_TRUNC
	if t.isAppend {
		mode = os.O_APPEND
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
}

// getFileText returns the body of a %%writefile, with a final newline.
func getFileText(command cellsyntax.Command) string {
	text := command.BodyText()
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}

func writeFile(ctx context.Context, c *Call) error {
	target, err := parseFileTarget(c.Command)
	if err != nil {
		return err
	}
	file, err := target.openFile(ctx, c)
	if err != nil {
		return err
	}
	_, err = file.WriteString(getFileText(c.Command))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	verb := "Wrote"
	if target.isAppend {
		verb = "Appended to"
	}
	c.Printf("%s %s\n", verb, target.path)
	return nil
}

func checkFileTarget(_ context.Context, _ *Simulation, command cellsyntax.Command) error {
	_, err := parseFileTarget(command)
	return err
}

func exportWriteFile(g Generator, command cellsyntax.Command) string {
	target, _ := parseFileTarget(command) // checkFileTarget has reported the error
	mode := "O_TRUNC"
	if target.isAppend {
		mode = "O_APPEND"
	}
	return formatCheckedCall(g, "%s(%s(%q), %s, %s)", g.UseSupportFunc("WriteFile"), g.UseSupportFunc("Expand"), target.path, g.Qualify("os", mode), QuoteText(getFileText(command)))
}

// loadFile inserts the file into the editor's cell or, if there is no editor, runs it.
func loadFile(ctx context.Context, c *Call) error {
	path, err := ResolvePath(ctx, c.Session, c.Args)
	if err != nil {
		return err
	}
	c.Host.RecordSourceFile(path)
	source, err := readLoadedSource(c.Command, path)
	if err != nil {
		return err
	}
	if c.Host.ReplaceLine(c.Command, "// %load "+c.Args+"\n"+strings.TrimRight(source.Text, "\n")) {
		return nil
	}
	return c.Host.RunSource(ctx, source)
}

func simulateLoadFile(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	path, err := s.addLoadedFile(command.Args)
	if err != nil {
		return err
	}
	source, err := readLoadedSource(command, path)
	if err != nil {
		return err
	}
	return s.Checker.RunSource(ctx, source)
}

// readLoadedSource reads the file of a %load command, whose resolved path is path.
func readLoadedSource(command cellsyntax.Command, path string) (parse.Source, error) {
	if command.Args == "" {
		return parse.Source{}, errors.New("%load: missing file name")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return parse.Source{}, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return parse.Source{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, parse.MaxBytes+1))
	switch {
	case len(text) > parse.MaxBytes:
		err = fmt.Errorf("%s is larger than a cell's limit of %d bytes", path, parse.MaxBytes)
	case !utf8.Valid(text):
		err = fmt.Errorf("%s is not UTF-8 text", path)
	}
	source := parse.NewSource(string(text))
	source.Label = cellsyntax.Unquote(command.Args)
	return source, err
}
