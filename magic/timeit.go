package magic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

var timeitMagics = []*Magic{
	{
		Name: "%timeit", Usage: "[-n loops] [-r runs] statement", Options: timeitOptions,
		Help:       "Measure a statement, in ns/op and allocations.",
		Syntax:     cellsyntax.Syntax{GoPrefix: timeitPrefixPattern},
		Isolatable: true,
		Run:        runTimeit, Simulate: simulateTimeit, Export: exportNothing,
	},
	{
		Name: "%%timeit", Usage: "[-n loops] [-r runs] [setup]", Options: timeitOptions,
		Help:       "Measure the cell, in ns/op and allocations.",
		Syntax:     cellsyntax.Syntax{Body: cellsyntax.RawGoBody, GoPrefix: timeitPrefixPattern},
		Isolatable: true,
		Run:        runTimeit, Simulate: simulateTimeit, Export: exportNothing,
	},
}

// An option requires digits, so that -n alone is Go's negation of n.
var (
	timeitOptions       = []string{"-n", "-r"}
	timeitPrefixPattern = regexp.MustCompile(`^(\s+-[nr]\s*\d+)*\s`)
	timeitOptionPattern = regexp.MustCompile(`-([nr])\s*(\d+)`)
)

const maxTimeitRuns = 1000

// benchmark is a parsed %timeit or %%timeit.
type benchmark struct {
	request wire.TimeRequest
	source  parse.Source
	// firstLine is where the measured statements start. Those above it are the setup.
	firstLine int
}

func parseBenchmark(command cellsyntax.Command) (benchmark, error) {
	code := command.GoArgument()
	b := benchmark{source: command.NewLineSource(code), firstLine: command.Line}
	if command.Body == cellsyntax.RawGoBody {
		b.source.Code += command.Source.Code[command.Line-1:] // the lines above are empty
		b.firstLine++
	}
	for _, option := range timeitOptionPattern.FindAllStringSubmatch(strings.TrimSuffix(command.Args, code), -1) {
		field := &b.request.Loops
		limit := math.MaxInt32
		if option[1] == "r" {
			field = &b.request.Runs
			limit = maxTimeitRuns
		}
		value, err := strconv.Atoi(option[2])
		if err != nil || value < 1 || value > limit {
			return b, fmt.Errorf("invalid value %s: -%s must be from 1 to %d", option[2], option[1], limit)
		}
		*field = value
	}
	return b, nil
}

func simulateTimeit(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	b, err := parseBenchmark(command)
	if err != nil {
		return err
	}
	return s.Checker.CheckScratch(ctx, command, b.source)
}

// runTimeit compiles the statements into a loop function, and has the worker measure it. Outside a
// testcell, the declarations go to a scratch namespace that is discarded.
func runTimeit(ctx context.Context, c *Call) (err error) {
	b, err := parseBenchmark(c.Command)
	if err != nil {
		return err
	}
	ns := c.Host.Namespace()
	inTestcell := ns.IsolatedScope() != nil
	if !inTestcell {
		ns = ns.NewIsolatedScope(check.IsolatedScope{ID: "timeit"})
		defer func() { err = cmp.Or(err, c.Session.Discard(ctx, ns, nil, true)) }()
	}
	options := check.Options{NoResult: true, Transient: true}
	cell, err := c.Session.Check(ctx, ns, b.source, options)
	if err != nil {
		return err
	}
	b.source.Code, err = generateLoop(cell, b.firstLine)
	if err != nil {
		return err
	}
	if inTestcell {
		cell, err = c.Host.RunSegment(ctx, &cellsyntax.Segment{Source: b.source, Options: options})
	} else if cell, err = c.Session.Check(ctx, ns, b.source, options); err == nil {
		if c.Tests != nil {
			c.Tests.Cell.TrackUnloggedCode(ctx, cell)
		}
		if err = c.Host.UndoStack().Save(ctx, cell); err == nil {
			_, err = c.Session.Execute(ctx, cell, session.RunOptions{})
		}
	}
	if err != nil {
		return err
	}

	b.request.Loop = session.Variable(cell.Vars[len(cell.Vars)-1])
	timing, err := c.Session.Worker().TimeLoop(ctx, b.request)
	if timing.Fault != nil {
		return c.Session.NewFaultError(timing.Fault)
	}
	if err != nil {
		return err
	}
	c.Printf("%s\n", formatTiming(timing))
	return nil
}

// generateLoop rewrites cell so that its last variable is a function that repeats the statements
// from firstLine on. Line directives preserve positions, and KeepAlive prevents dead-code elimination.
func generateLoop(cell *check.Cell, firstLine int) (string, error) {
	syntax := cell.Syntax
	var setup, loopBody strings.Builder
	setup.WriteString("import timeitRuntime \"runtime\"\n")
	for _, spec := range syntax.Imports {
		setup.WriteString("import " + formatWithPosition(syntax, spec) + "\n")
	}
	for _, decl := range syntax.Decls {
		setup.WriteString(formatWithPosition(syntax, decl) + "\n")
	}
	for _, stmt := range syntax.Stmts {
		text := formatWithPosition(syntax, stmt)
		if syntax.Position(stmt.Pos()).Line < firstLine {
			setup.WriteString(text + "\n")
			continue
		}
		if names := generateResultNames(cell.Info, stmt); len(names) > 0 {
			fmt.Fprintf(&loopBody, "{ %s := %s%s }\n", strings.Join(names, ", "), text, formatKeepAlive(names...))
			continue
		}
		loopBody.WriteString(text)
		for _, def := range cell.Vars {
			if stmt.Pos() <= def.Pos && def.Pos < stmt.End() {
				loopBody.WriteString(formatKeepAlive(def.Name))
			}
		}
		loopBody.WriteString("\n")
	}
	if loopBody.Len() == 0 {
		return "", errors.New("there is no statement to measure")
	}
	return setup.String() + "timeitLoop := func(timeitLoops int) { for ; timeitLoops > 0; timeitLoops-- {\n" + loopBody.String() + "}}", nil
}

// formatWithPosition returns the source of node after a line directive.
func formatWithPosition(syntax *parse.File, node ast.Node) string {
	position := syntax.Position(node.Pos())
	return fmt.Sprintf("/*line :%d:%d*/%s", position.Line, position.Column, syntax.GetText(node))
}

// generateResultNames returns a variable name for each value of an expression statement.
func generateResultNames(info *types.Info, stmt ast.Stmt) (names []string) {
	expr, ok := stmt.(*ast.ExprStmt)
	if !ok {
		return nil
	}
	valueCount := 1
	if tuple, ok := info.TypeOf(expr.X).(*types.Tuple); ok {
		valueCount = tuple.Len()
	}
	for i := range valueCount {
		names = append(names, "timeitValue"+strconv.Itoa(i))
	}
	return names
}

func formatKeepAlive(names ...string) (calls string) {
	for _, name := range names {
		calls += "; timeitRuntime.KeepAlive(" + name + ")"
	}
	return calls
}

// formatTiming reports the mean and the relative standard deviation of the time per iteration.
func formatTiming(timing wire.Timing) string {
	runCount := float64(len(timing.Runs))
	loopCount := float64(timing.Loops)
	var mean, variance float64
	for _, duration := range timing.Runs {
		mean += float64(duration) / loopCount / runCount
	}
	for _, duration := range timing.Runs {
		deviation := float64(duration)/loopCount - mean
		variance += deviation * deviation / runCount
	}
	decimals := 0
	for limit := 100.0; mean < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	operationCount := uint64(runCount * loopCount)
	return fmt.Sprintf("%.*f ns/op ± %.0f%%  %d B/op  %d allocs/op  (mean of %d runs, %d loops each)",
		decimals, mean, 100*math.Sqrt(variance)/max(mean, math.SmallestNonzeroFloat64),
		timing.Bytes/operationCount, timing.Allocations/operationCount, len(timing.Runs), timing.Loops)
}
