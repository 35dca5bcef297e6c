package magic

import (
	"context"
	"flag"
	"fmt"
	"io"

	"gotestcell/testrunner"
)

const fuzzUsage = "FuzzXxx [-fuzztime D] [-timeout D]"

var fuzzMagic = &Magic{
	Name: "%fuzz", Usage: fuzzUsage, Options: []string{"-fuzztime", "-timeout"},
	Help:  "Generate inputs for a fuzz test on the live values, and save one that fails.",
	Reads: Names,
	Run:   runFuzz, Export: exportNothing,
}

func runFuzz(ctx context.Context, c *Call) error {
	var options testrunner.FuzzOptions
	flags := flag.NewFlagSet("fuzz", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("fuzztime", "", options.Limit.Set)
	flags.DurationVar(&options.InputTimeout, "timeout", 0, "")
	names, err := testrunner.ParseInterspersed(flags, c.Words())
	switch {
	case err != nil:
		return fmt.Errorf("%%fuzz: %w", err)
	case len(names) != 1:
		return fmt.Errorf("%%fuzz: expected the name of one fuzz test; usage: %%fuzz %s", fuzzUsage)
	case options.InputTimeout < 0:
		return fmt.Errorf("%%fuzz: the timeout %v is negative", options.InputTimeout)
	}
	if err := requireNotebookScope(c.Host.Namespace(), c.Command); err != nil || c.Tests.RequestSelection.Off {
		return err
	}
	return c.Tests.Cell.Fuzz(ctx, names[0], options)
}
