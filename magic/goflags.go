package magic

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/lazyregexp"
	"gotestcell/internal/toolchain"
)

var goflagNames = []string{"-race", "-tags", "-cover"}

var goflagsMagic = &Magic{
	Name: "%goflags", Usage: "[flag]...", Options: goflagNames,
	Help:   "As in gonb: show or replace the build flags -race, -tags and -cover.",
	Syntax: cellsyntax.Syntax{Inline: true},
	Writes: Configuration,
	Run:    runGoflags, Simulate: simulateGoflags, Export: exportNothing,
}

// buildFlags are the arguments of %goflags.
type buildFlags struct {
	toolchain.Variant
	// cover is the default of the test flag -cover.
	cover bool
}

var buildTagPattern = lazyregexp.New(`^[\pL\pN_.]+$`)

func parseBuildFlags(words []string) (parsed buildFlags, err error) {
	words = slices.DeleteFunc(words, func(word string) bool { return word == `""` })
	if slices.Equal(words, []string{""}) {
		return parsed, nil
	}
	for _, word := range words {
		name, _, _ := strings.Cut(word, "=")
		if strings.HasPrefix(name, "-") && !slices.Contains(goflagNames, "-"+strings.TrimLeft(name, "-")) {
			return parsed, fmt.Errorf("%%goflags: %s is not supported; the supported flags are %s", name, strings.Join(goflagNames, ", "))
		}
	}
	flags := flag.NewFlagSet("goflags", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&parsed.Race, "race", false, "")
	flags.BoolVar(&parsed.cover, "cover", false, "")
	flags.Func("tags", "", func(list string) error {
		tags := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
		if slices.ContainsFunc(tags, func(tag string) bool { return !buildTagPattern().MatchString(tag) }) {
			return errors.New("a build tag has only letters, digits, underscores and dots")
		}
		slices.Sort(tags)
		parsed.Tags = strings.Join(slices.Compact(tags), ",")
		return nil
	})
	if err := flags.Parse(words); err != nil {
		return parsed, fmt.Errorf("%%goflags: %w", err)
	}
	if flags.NArg() > 0 {
		return parsed, fmt.Errorf("%%goflags: unexpected argument %q; expected flags only", flags.Arg(0))
	}
	return parsed, nil
}

func (f buildFlags) String() string {
	words := f.ListGoFlags()
	if f.cover {
		words = append(words, "-cover")
	}
	if len(words) == 0 {
		return "no build flags are set"
	}
	return strings.Join(words, " ")
}

// listTestArguments returns the arguments of a test magic, after the defaults that %goflags has set.
func (c *Call) listTestArguments() []string {
	if c.State.measuresCoverage {
		return append([]string{"-cover"}, c.Words()...)
	}
	return c.Words()
}

// runGoflags replaces the worker if it must be built with other flags, and replays the notebook there.
func runGoflags(ctx context.Context, c *Call) error {
	current := c.Session.Toolchain()
	if c.Args == "" {
		c.Printf("%v\n", buildFlags{Variant: current.Variant(), cover: c.State.measuresCoverage})
		return nil
	}
	flags, err := parseBuildFlags(c.Words())
	if err != nil {
		return err
	}
	options, err := c.Session.PrepareVariant(ctx, flags.Variant)
	if err != nil {
		return err
	}
	if options.Toolchain == current {
		c.State.measuresCoverage = flags.cover
		return nil
	}
	if err := requireNotebookScope(c.Host.Namespace(), c.Command); err != nil {
		return err
	}
	needsReplay := c.Session.HasExecutedCode()
	if needsReplay && c.Host.HasEffects() {
		return errors.New("%goflags replaces the worker, so it must be the first line of its cell")
	}
	c.State.measuresCoverage = flags.cover
	c.Session.SetVariant(options)
	if !needsReplay {
		return nil
	}
	return c.Host.Replay(ctx, c.Line, 0)
}

// simulateGoflags applies the build tags, which select the declarations of packages.
func simulateGoflags(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	flags, err := parseBuildFlags(command.Words())
	if err != nil || command.Args == "" || flags.Tags == s.Session.Toolchain().Variant().Tags {
		return err
	}
	options, err := s.Session.PrepareVariant(ctx, toolchain.Variant{Tags: flags.Tags})
	if err == nil {
		s.Session.SetVariant(options)
	}
	return err
}
