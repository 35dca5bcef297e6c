package magic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/lazyregexp"
	"gotestcell/internal/output"
	"gotestcell/isolate"
)

var undoMagics = []*Magic{
	{
		Name: "%undo", Usage: "[n]",
		Help:   "Revert the last n cells that changed anything.",
		Writes: Names,
		Run:    undoCells, Simulate: simulateUndo, Export: exportNothing,
	},
	{
		Name: "%checkpoint", Usage: "[[-d] name]", Options: []string{"-d"},
		Help: "Save the notebook's state under a name, delete a checkpoint, or list them.",
		Run:  runCheckpoint, Simulate: simulateCheckpoint, Export: exportNothing,
	},
	{
		Name: "%restore", Usage: "name",
		Help:   "Return to a checkpoint.",
		Writes: Names,
		Run:    restoreCheckpoint, Simulate: simulateRestore, Export: exportNothing,
	},
}

// cellPosition is the position of a magic in its cell, in a run or in a simulation.
type cellPosition interface {
	// Namespace returns the current namespace.
	Namespace() *check.Namespace
	// HasEffects reports whether the current cell has run Go, or a magic that a replay repeats.
	HasEffects() bool
}

// UndoHost is the part of Host that keeps the execution log consistent with the undo stack.
type UndoHost interface {
	cellPosition
	// UndoStack returns the notebook's undo steps and checkpoints.
	UndoStack() *isolate.UndoStack
	// SaveCheckpoint saves the current state as name.
	SaveCheckpoint(ctx context.Context, name string) (*isolate.Checkpoint, error)
	// Undo reverts step, which must be the latest one.
	Undo(ctx context.Context, step *isolate.UndoStep) (isolate.Reversal, error)
	// Restore returns to checkpoint.
	Restore(ctx context.Context, checkpoint *isolate.Checkpoint) (isolate.Reversal, error)
}

// requireCellStart rejects command in a testcell, and after code of its own cell.
func requireCellStart(position cellPosition, command cellsyntax.Command) error {
	if err := requireNotebookScope(position.Namespace(), command); err != nil {
		return err
	}
	if position.HasEffects() {
		return fmt.Errorf("%s must come before the code in its cell", command.Name)
	}
	return nil
}

// parseUndo validates a %undo command at position, and returns its count.
func parseUndo(position cellPosition, command cellsyntax.Command) (stepCount int, err error) {
	stepCount, err = strconv.Atoi(cmp.Or(command.Args, "1"))
	if err != nil || stepCount < 1 {
		return 0, fmt.Errorf("%%undo: invalid count %q; expected a positive integer", command.Args)
	}
	return stepCount, requireCellStart(position, command)
}

// checkRestore validates a %restore command at position.
func checkRestore(position cellPosition, command cellsyntax.Command) error {
	if len(strings.Fields(command.Args)) != 1 {
		return errors.New("%restore: expected one name; %checkpoint lists them")
	}
	return requireCellStart(position, command)
}

// parseCheckpoint validates a %checkpoint command at position. name is "" if it lists the checkpoints.
func parseCheckpoint(position cellPosition, command cellsyntax.Command) (name string, isDeletion bool, err error) {
	words := strings.Fields(command.Args)
	if len(words) == 0 {
		return "", false, nil
	}
	isDeletion = len(words) == 2 && words[0] == "-d"
	err = requireNotebookScope(position.Namespace(), command)
	if err == nil && !isDeletion && !checkpointNamePattern().MatchString(command.Args) {
		err = fmt.Errorf("%%checkpoint: invalid name %q; expected one word of letters, digits, _, . and -", command.Args)
	}
	return words[len(words)-1], isDeletion, err
}

// UndoHeading precedes the label of a cell in the output of %undo.
const UndoHeading = "Undid "

func undoCells(ctx context.Context, c *Call) error {
	stepCount, err := parseUndo(c.Host, c.Command)
	if err != nil {
		return err
	}
	c.Host.UndoStack().PrepareUndo(stepCount)
	for undoneCount := range stepCount {
		step, err := c.Host.UndoStack().PeekStep()
		if err != nil && undoneCount == 0 {
			return fmt.Errorf("%%undo: nothing to undo: %w", err)
		}
		if err != nil {
			c.Session.Sink().Stream(output.Stderr, fmt.Sprintf("Stopped after %d of %d cells: %v.\n", undoneCount, stepCount, err))
			return nil
		}
		reversal, err := c.Host.Undo(ctx, step)
		if err != nil {
			return err
		}
		printReversal(c, UndoHeading+step.Label, reversal, step.ExternalEffects)
	}
	return nil
}

func restoreCheckpoint(ctx context.Context, c *Call) error {
	if err := checkRestore(c.Host, c.Command); err != nil {
		return err
	}
	checkpoint, err := c.Host.UndoStack().FindCheckpoint(c.Args)
	if err != nil {
		return fmt.Errorf("%%restore: %w", err)
	}
	reversal, err := c.Host.Restore(ctx, checkpoint)
	if err != nil {
		return err
	}
	printReversal(c, "Restored "+checkpoint.Name, reversal, checkpoint.ExternalEffects)
	return nil
}

func printReversal(c *Call, heading string, reversal isolate.Reversal, externalEffects []string) {
	if len(reversal.Changed) > 0 {
		heading += ": " + strings.Join(reversal.Changed, ", ")
	}
	c.Printf("%s.\n", heading)
	if reversal.StoppedGroupCount > 0 {
		c.Printf("Stopped the goroutines of the reverted code.\n")
	}
	notices := isolate.FormatUnrestored(reversal.Unrestored)
	if len(externalEffects) > 0 {
		notices += "Not reverted: " + strings.Join(slices.Sorted(slices.Values(externalEffects)), ", ") + ".\n"
	}
	if reversal.IsDeferred {
		notices += "A library call is still running. The values are restored when it returns, and cells that depend on them wait.\n"
	}
	if notices != "" {
		c.Session.Sink().Stream(output.Stderr, notices)
	}
}

var (
	checkpointNamePattern = lazyregexp.New(`^[\pL\pN_][\pL\pN_.-]*$`)
	// nonCodeLinePattern matches a line that is blank, a comment or a %checkpoint.
	nonCodeLinePattern = regexp.MustCompile(`^\s*(?:$|//|%checkpoint\b)`)
)

func runCheckpoint(ctx context.Context, c *Call) error {
	stack := c.Host.UndoStack()
	name, isDeletion, err := parseCheckpoint(c.Host, c.Command)
	switch {
	case err != nil:
		return err
	case name == "":
		printCheckpoints(c, stack.ListCheckpoints())
		return nil
	case isDeletion:
		checkpoint, err := stack.FindCheckpoint(name)
		if err != nil {
			return fmt.Errorf("%%checkpoint: %w", err)
		}
		return stack.DeleteCheckpoint(ctx, checkpoint)
	}
	// The log records whole cells, so %replay could not rebuild a state in the middle of one.
	isCode := func(line string) bool { return !nonCodeLinePattern.MatchString(line) }
	lines := strings.Split(c.Source.Text, "\n")
	if c.Host.HasEffects() && slices.ContainsFunc(lines[min(c.Line, len(lines)):], isCode) {
		return errors.New("%checkpoint must come before or after all the code in its cell")
	}
	checkpoint, err := c.Host.SaveCheckpoint(ctx, name)
	if err != nil {
		return err
	}
	c.Printf("Saved checkpoint %s (%s).\n", checkpoint.Name, formatByteCount(checkpoint.Bytes))
	return nil
}

func printCheckpoints(c *Call, checkpoints []*isolate.Checkpoint) {
	if len(checkpoints) == 0 {
		c.Printf("There are no checkpoints.\n")
	}
	for _, checkpoint := range checkpoints {
		c.Printf("%-20s %10s  %s\n", checkpoint.Name, formatByteCount(checkpoint.Bytes), checkpoint.Label)
	}
}

// UndoChecker is the static counterpart of UndoHost.
type UndoChecker interface {
	cellPosition
	// Undo reverts the last stepCount cells that can change anything.
	Undo(stepCount int) error
	SaveCheckpoint(name string)
	DeleteCheckpoint(name string)
	Restore(name string) error
}

func simulateUndo(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	s.Cell.RevertsState = true
	stepCount, err := parseUndo(s.Checker, command)
	if err != nil {
		return err
	}
	return s.Checker.Undo(stepCount)
}

func simulateRestore(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	s.Cell.RevertsState = true
	if err := checkRestore(s.Checker, command); err != nil {
		return err
	}
	return s.Checker.Restore(command.Args)
}

func simulateCheckpoint(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	name, isDeletion, err := parseCheckpoint(s.Checker, command)
	switch {
	case err != nil || name == "":
	case isDeletion:
		s.Checker.DeleteCheckpoint(name)
	default:
		s.Checker.SaveCheckpoint(name)
	}
	return err
}

// UndoBudget returns the setting undo.memory in bytes.
func (s Settings) UndoBudget() int64 {
	budget, _ := parseByteCount(s["undo.memory"]) // set has validated it
	return budget
}
