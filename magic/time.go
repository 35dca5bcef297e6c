package magic

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"gotestcell/internal/cellsyntax"
)

// spacePattern is the GoPrefix of a magic that has no options.
var spacePattern = regexp.MustCompile(`^\s`)

var timeMagics = []*Magic{
	{
		Name: "%time", Usage: "statement",
		Help:       "Run a statement once, and show how long it took.",
		Syntax:     cellsyntax.Syntax{GoPrefix: spacePattern},
		Isolatable: true,
		Run:        timeLine, Simulate: simulateTimeLine, Export: exportNothing,
	},
	{
		Name:       "%%time",
		Help:       "Run the cell once, and show how long it took.",
		Syntax:     cellsyntax.Syntax{Body: cellsyntax.GoBody},
		Isolatable: true,
		Run:        timeCell, Export: exportNothing,
	},
	{
		Name: "%%profile", Usage: profileUsage, Options: append([]string{"-o"}, profileKinds...),
		Help:   "Run the cell, and show a flame graph and its most expensive lines.",
		Syntax: cellsyntax.Syntax{Body: cellsyntax.GoBody},
		Run:    profileCell, Export: exportNothing,
		Isolatable: true,
	},
}

func timeLine(ctx context.Context, c *Call) error {
	if c.Args == "" {
		return errors.New("%time: missing statement; %%time times a whole cell")
	}
	stopTimer := startTimer(c)
	return stopTimer(ctx, c.Host.RunSource(ctx, c.NewLineSource(c.Args)))
}

func simulateTimeLine(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	return s.Checker.RunSource(ctx, command.NewLineSource(command.Args))
}

func timeCell(_ context.Context, c *Call) error {
	if c.Args != "" {
		return fmt.Errorf("%%%%time: unexpected argument %q; the code starts on the next line", c.Args)
	}
	c.Host.Defer(startTimer(c))
	return nil
}

// startTimer returns a function that prints the times since this call, unless err is not nil, and
// returns err. The wall time excludes Usage.Overhead.
func startTimer(c *Call) (stopTimer func(_ context.Context, err error) error) {
	startTime := time.Now()
	before := c.Host.Usage()
	return func(_ context.Context, err error) error {
		if err != nil {
			return err
		}
		after := c.Host.Usage()
		c.Printf("CPU times: user %v, sys %v\nWall time: %v\n",
			roundDuration(after.CPU.User-before.CPU.User),
			roundDuration(after.CPU.System-before.CPU.System),
			roundDuration(time.Since(startTime)-(after.Overhead-before.Overhead)))
		return nil
	}
}

// roundDuration rounds to three significant digits.
func roundDuration(duration time.Duration) time.Duration {
	unit := time.Duration(1)
	for duration/unit >= 1000 {
		unit *= 10
	}
	return duration.Round(unit)
}
