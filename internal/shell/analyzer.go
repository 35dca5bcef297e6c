package shell

import (
	"context"
	"io"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/isolate"
	"gotestcell/magic"
)

// An Analyzer type-checks the cells of a notebook in order, as a top-to-bottom run would. It starts
// no worker and runs no code, but it fetches the modules that cells import.
type Analyzer struct {
	// Session provides the packages, and formats errors. Its namespace stays empty.
	Session *session.Session
	// Effects has the closures and methods of all cells checked so far.
	Effects *effects.Analyzer
	// UndoneLabels are the cells that %undo in the next cell reverted when the notebook last ran, if known.
	UndoneLabels []string

	simulation magic.Simulation
	history    staticHistory
	// namespace is the notebook's after the last checked cell.
	namespace *check.Namespace
}

// CheckedPlan is the static semantics of a cell.
type CheckedPlan struct {
	magic.CellEffects
	// Steps are in execution order. The code that a magic runs follows the magic's own step,
	// unless the magic calls MoveStepToEnd.
	Steps []CheckedStep
	// Err is the error that ended the check. Steps has what precedes it.
	Err error
	// Testcell is nil for an ordinary or skipped cell.
	Testcell *isolate.Options
	// AssumedChanges are the labels of the cells that its %undo reverts only if they changed a value.
	AssumedChanges []string
	// Before is the namespace on entry, Inside is that of the cell's tests, and After that of the next cell.
	Before, Inside, After *check.Namespace
}

// CheckedStep is a magic or a Go segment. Exactly one of Command and Go is set.
type CheckedStep struct {
	Command *cellsyntax.Command

	Go      *check.Cell
	Effects effects.Effects
	// Godebug holds the settings of the //go:debug lines of Go, by key.
	Godebug map[string]string
	// Inline are the magics between the statements of Go.
	Inline []cellsyntax.Command
	// ScratchOf is the name of the magic that measures Go and discards its declarations, or "".
	ScratchOf string
}

// IsPersistent reports whether the cell's declarations or writes can outlive it.
func (p *CheckedPlan) IsPersistent() bool {
	return p.Testcell == nil || p.Testcell.Shared || len(p.Testcell.Outputs) > 0
}

// ListCommands returns all magics of the cell, including inline ones.
func (p *CheckedPlan) ListCommands() (commands []cellsyntax.Command) {
	for _, step := range p.Steps {
		commands = append(commands, step.Inline...)
		if step.Command != nil {
			commands = append(commands, *step.Command)
		}
	}
	return commands
}

// NewAnalyzer returns an analyzer, which must be closed. It reports downloads and builds to progress.
func NewAnalyzer(options session.Options, progress io.Writer) (*Analyzer, error) {
	state, err := magic.NewState()
	if err != nil {
		return nil, err
	}
	options.CheckOnly = true
	s := session.New(options)
	s.Begin(0, progressSink{writer: progress})
	return &Analyzer{
		Session: s, Effects: effects.New(s.Workspace()), namespace: s.Namespace(),
		simulation: magic.Simulation{Session: s, State: state, Environment: s.Environment()},
		history:    staticHistory{checkpoints: map[string]staticState{}},
	}, nil
}

// Close releases the analyzer's temporary files.
func (a *Analyzer) Close() { _ = a.Session.Close() }

// progressSink is the sink of a session without a worker, whose only output is progress text.
type progressSink struct {
	output.Sink
	writer io.Writer
}

func (s progressSink) Stream(_, text string) { _, _ = io.WriteString(s.writer, text) }

// CheckCell checks the next cell. id is the front end's identifier, and label names the cell in
// positions; it must be unique in the notebook.
func (a *Analyzer) CheckCell(ctx context.Context, code, id, label string) *CheckedPlan {
	source := cellsyntax.NewSource(code)
	source.ID = id
	source.Label = label

	a.namespace.Summarize()
	plan := &CheckedPlan{Before: a.namespace, Inside: a.namespace}
	plan.Dirs = []string{a.simulation.Environment.Dir}
	checker := &cellChecker{analyzer: a, plan: plan, label: label}
	a.simulation.Cell = &plan.CellEffects
	a.simulation.Checker = checker
	checker.beginStep()
	environment := a.simulation.Environment
	plan.Err = checker.RunSource(ctx, source)
	if plan.Testcell != nil && !plan.Testcell.Shared {
		a.simulation.Environment = environment
		a.simulation.Session.ResetEnvironment(environment)
	}

	plan.After = plan.Inside
	if plan.Testcell != nil {
		plan.After = commitOutputs(plan, checker.notebookNamespace)
	}
	if !plan.IsPersistent() {
		a.Effects.ForgetScope(plan.Inside.IsolatedScope())
	}
	a.namespace = plan.After
	checker.endStep()
	return plan
}

// commitOutputs returns the notebook's namespace with the outputs and the result of a testcell.
func commitOutputs(plan *CheckedPlan, notebook *check.Namespace) *check.Namespace {
	if plan.Err != nil {
		return notebook
	}
	names := slices.Clone(plan.Testcell.Outputs)
	if !plan.Testcell.NoReturn && !plan.Testcell.NoGlobals && plan.Inside.Get(check.LastResult) != notebook.Get(check.LastResult) {
		names = append(names, check.LastResult)
	}
	var keptDefs []*check.Def
	for _, name := range names {
		if def := plan.Inside.Get(name); def != nil {
			keptDefs = append(keptDefs, def)
			keptDefs = append(keptDefs, def.Methods...)
		}
	}
	if len(keptDefs) == 0 {
		return notebook
	}
	return notebook.PromoteDefs(plan.Inside, keptDefs)
}

// cellChecker implements planVisitor and magic.Checker, which document the methods, for one cell.
type cellChecker struct {
	analyzer     *Analyzer
	plan         *CheckedPlan
	label        string
	nestingDepth int
	// notebookNamespace is the namespace that the testcell was opened in.
	notebookNamespace *check.Namespace
	// step is the undo step of the cell.
	step staticStep
	// trailingCheckpoints are the names of the checkpoints that follow the cell's code.
	trailingCheckpoints []string
}

func (c *cellChecker) Namespace() *check.Namespace { return c.plan.Inside }

func (c *cellChecker) SetNamespace(ns *check.Namespace) { c.plan.Inside = ns }

func (c *cellChecker) RunSource(ctx context.Context, source parse.Source) error {
	if c.nestingDepth > maxNestingDepth {
		return errNestingTooDeep
	}
	c.nestingDepth++
	defer func() { c.nestingDepth-- }()
	_, err := walkPlan(ctx, c.analyzer.Session, parsePlan(source, c.analyzer.simulation.State, c.Namespace()), c)
	return err
}

func (c *cellChecker) MoveStepToEnd(command cellsyntax.Command) {
	for i, step := range slices.Backward(c.plan.Steps) {
		if step.Command != nil && step.Command.Name == command.Name && step.Command.Line == command.Line {
			c.plan.Steps = append(slices.Delete(c.plan.Steps, i, i+1), step)
			return
		}
	}
}

func (c *cellChecker) BeginTestcell(options isolate.Options) {
	c.plan.Testcell = &options
	c.notebookNamespace = c.plan.Inside
	c.plan.Inside = options.NewNamespace(c.plan.Inside, "testcell-"+c.label)
}

func (c *cellChecker) CheckScratch(ctx context.Context, command cellsyntax.Command, source parse.Source) error {
	step, err := c.checkSegment(ctx, c.Namespace().NewIsolatedScope(check.IsolatedScope{ID: "scratch"}), &cellsyntax.Segment{Source: source})
	if err != nil {
		return err
	}
	step.ScratchOf = command.Name
	c.plan.Steps = append(c.plan.Steps, step)
	return nil
}

func (c *cellChecker) visitQuery(context.Context, *cellsyntax.Query) error { return nil }

func (c *cellChecker) visitCommand(ctx context.Context, _ *cellsyntax.Plan, command cellsyntax.Command) (skipsBody bool, err error) {
	stepCount := len(c.plan.Steps)
	c.plan.Steps = append(c.plan.Steps, CheckedStep{Command: &command})
	err = c.simulate(ctx, command)
	if err != nil && len(c.plan.Steps) == stepCount+1 {
		c.plan.Steps = c.plan.Steps[:stepCount] // the magic failed without any effect
	}
	return c.plan.Skipped, err
}

func (c *cellChecker) visitSegment(ctx context.Context, segment *cellsyntax.Segment) error {
	step, err := c.checkSegment(ctx, c.Namespace(), segment)
	if err != nil {
		return err
	}
	c.plan.Steps = append(c.plan.Steps, step)
	c.plan.Inside = step.Go.Namespace
	for _, command := range segment.Inline {
		if err := c.simulate(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

func (c *cellChecker) checkSegment(ctx context.Context, ns *check.Namespace, segment *cellsyntax.Segment) (CheckedStep, error) {
	cell, err := c.analyzer.Session.Check(ctx, ns, segment.Source, segment.Options)
	if err != nil {
		return CheckedStep{}, err
	}
	godebug, err := segment.Source.ParseDebugDirectives()
	if err != nil {
		return CheckedStep{}, err
	}
	c.analyzer.Effects.RecordCell(cell)
	return CheckedStep{Go: cell, Effects: c.analyzer.Effects.AnalyzeCell(cell), Godebug: godebug, Inline: segment.Inline}, nil
}

func (c *cellChecker) simulate(ctx context.Context, command cellsyntax.Command) error {
	simulate := magic.Lookup(command.Name).Simulate
	if simulate == nil {
		return nil
	}
	return addPosition(c.analyzer.Session, command.Source, command.Line, simulate(ctx, &c.analyzer.simulation, command))
}
