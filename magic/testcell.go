package magic

import (
	"context"
	"errors"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/isolate"
)

var testcellMagics = []*Magic{
	{
		Name: "%%testcell", Usage: testcellUsage, Options: isolate.Words,
		Help:          "Run the cell, then discard its declarations and roll back its changes.",
		Syntax:        cellsyntax.Syntax{Body: cellsyntax.GoBody},
		ParseTestcell: isolate.ParseOptions,
		Run:           runTestcell, Simulate: simulateTestcell, Export: exportNothing,
	},
	{
		Name: "%%testcelln", Usage: testcellUsage, Options: isolate.Words,
		Help:          "Run the cell as %%testcell does, with none of the notebook's names in scope but its inputs.",
		Syntax:        cellsyntax.Syntax{Body: cellsyntax.GoBody},
		ParseTestcell: parseNoGlobalsOptions,
		Run:           runTestcell, Simulate: simulateTestcell, Export: exportNothing,
	},
}

const testcellUsage = "[options] [(inputs)->(outputs)]"

const testcellDetails = `    (a, b)     the inputs: the notebook's names that noglobals leaves in scope
    ->(c, d)   the outputs: the names that the notebook keeps
    noglobals  put only the inputs in scope
    verbose    print the cell inside its wrapper function, then run it
    dryrun     print the same and type-check it, but run nothing
    debug      as verbose, and show the engine and what was saved, restored and kept
    noreturn   display the value without making it the result
    skip       show a notice, and do not run the cell
    banner     show a colored banner
    shared     discard the cell's names, but keep its writes
    override   replace the notebook's functions with the cell's until it ends
`

var errNestedTestcell = errors.New("a cell can have only one %%testcell line; put all the options on it")

func parseNoGlobalsOptions(args string) (isolate.Options, error) {
	options, err := isolate.ParseOptions(args)
	options.NoGlobals = true
	return options, err
}

// resolveTestcellOptions returns the options of a testcell header, with the settings applied.
func (s *State) resolveTestcellOptions(header cellsyntax.Command) (isolate.Options, error) {
	options, err := Lookup(header.Name).ParseTestcell(header.Args)
	options.Skip = options.Skip || s.Settings.isOn("skip")
	options.Banner = options.Banner || s.Settings.isOn("banner")
	return options, err
}

// FindTestcell returns the options of the testcell among headers, or nil if there is none. Skip is
// true if the options are valid and the body does not run.
func (s *State) FindTestcell(headers []cellsyntax.Command) *isolate.Options {
	for _, header := range headers {
		if Lookup(header.Name).ParseTestcell != nil {
			options, err := s.resolveTestcellOptions(header) // running the cell reports the error
			options.Skip = err == nil && (options.Skip || options.DryRun)
			return &options
		}
	}
	return nil
}

// GetBodyNamespace returns a view of ns with the names in scope below headers. Nothing can be run in it.
func (s *State) GetBodyNamespace(ns *check.Namespace, headers []cellsyntax.Command) *check.Namespace {
	options := s.FindTestcell(headers)
	if options == nil {
		return ns
	}
	return ns.NewIsolatedScope(check.IsolatedScope{ID: "draft", HidesParent: options.NoGlobals, Inputs: options.Inputs})
}

func runTestcell(ctx context.Context, c *Call) error {
	options, err := c.State.resolveTestcellOptions(c.Command)
	if err != nil {
		return err
	}
	if c.Host.Namespace().IsolatedScope() != nil {
		return errNestedTestcell
	}
	sink := c.Session.Sink()
	if options.Skip {
		sink.Display(isolate.Banner{Background: "#e9ecef", Text: "#495057", Title: "This testcell was skipped."}.Bundle())
		c.Host.SkipBody()
		return nil
	}
	if options.Banner {
		sink.Display(newBanner(c.State.Settings, options.NoGlobals).Bundle())
	}

	transaction := isolate.Open(c.Session, options, c.Source.Text)
	var syntax *parse.File
	showsListing := options.Verbose || options.DryRun || options.Debug
	if showsListing || len(options.Outputs) > 0 || options.Override {
		syntax, _ = c.Session.Parse(c.Plan.GoSource) // running the body reports the error
	}
	if showsListing && syntax != nil {
		sink.Display(isolate.FormatListing(syntax, c.Source.Code, options))
	}
	if err := transaction.CheckNames(syntax, listTimedNames(c)); err != nil {
		return err
	}
	if options.DryRun {
		c.Host.SkipBody()
		return checkBody(ctx, c, transaction.Namespace())
	}
	c.Host.BeginTransaction(c.Command, transaction)
	if len(c.Plan.ListCommands()) > 1 {
		return transaction.SaveProcessState(ctx)
	}
	return nil
}

// listTimedNames returns the names that the %time lines of the cell declare.
func listTimedNames(c *Call) (names []string) {
	for _, command := range c.Plan.ListCommands() {
		if command.Name != "%time" {
			continue
		}
		if syntax, err := c.Session.Parse(command.NewLineSource(command.Args)); err == nil { // running the line reports the error
			names = append(names, check.ListTopLevelNames(syntax)...)
		}
	}
	return names
}

func newBanner(settings Settings, noGlobals bool) isolate.Banner {
	prefix := "banner."
	title := "testcell"
	if noGlobals {
		prefix = "noglobals."
		title = "testcell noglobals"
	}
	return isolate.Banner{Background: settings[prefix+"background"], Text: settings[prefix+"text"], Emoji: settings[prefix+"emoji"], Title: title}
}

// checkBody type-checks the Go of c.Plan in ns without running it.
func checkBody(ctx context.Context, c *Call, ns *check.Namespace) error {
	if c.Plan.Err != nil {
		return c.Plan.Err
	}
	if !c.Plan.HasGoBody() && c.Plan.Headers[len(c.Plan.Headers)-1].Body == cellsyntax.RawGoBody {
		_, err := c.Session.Check(ctx, ns, c.Plan.GoSource, check.Options{})
		return err
	}
	for _, step := range c.Plan.Steps {
		if step.Segment == nil {
			continue
		}
		cell, err := c.Session.Check(ctx, ns, step.Segment.Source, step.Segment.Options)
		if err != nil {
			return err
		}
		cell.Namespace.Commit()
	}
	return nil
}

func simulateTestcell(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	options, err := s.State.resolveTestcellOptions(command)
	switch {
	case err != nil:
		return err
	case s.Checker.Namespace().IsolatedScope() != nil:
		return errNestedTestcell
	case options.Skip || options.DryRun:
		s.Cell.Skipped = true
	default:
		s.Checker.BeginTestcell(options)
	}
	return nil
}
