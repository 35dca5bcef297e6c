package shell

import (
	"errors"
	"fmt"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/wire"
	"gotestcell/isolate"
	"gotestcell/magic"
)

// This file implements magic.UndoChecker. An analysis has no worker, so its steps hold a namespace in
// place of the snapshots of isolate.UndoStack.
//
// A run makes a step of each cell that changed anything. Here, a cell that declares or removes a name is
// a step, one that can write nothing is not, and any other is a possible step. Undo classifies a
// possible step by Analyzer.UndoneLabels, and without those assumes that it changed something.

// staticState is the state of a notebook between two cells.
type staticState struct {
	namespace   *check.Namespace
	environment wire.Environment
	// plans are the cells that produced the state, in order.
	plans []*CheckedPlan
}

// staticStep is the state before the cell label.
type staticStep struct {
	staticState
	label     string
	isCertain bool
}

type staticHistory struct {
	// plans are the cells that produced the current state.
	plans       []*CheckedPlan
	steps       []staticStep
	checkpoints map[string]staticState
}

// ListSurvivingPlans returns the checked cells that no %undo or %restore has reverted, in order.
func (a *Analyzer) ListSurvivingPlans() []*CheckedPlan { return a.history.plans }

func (c *cellChecker) getState(namespace *check.Namespace) staticState {
	return staticState{namespace, c.analyzer.simulation.Environment, slices.Clip(c.analyzer.history.plans)}
}

func (c *cellChecker) setState(state staticState) {
	c.plan.Inside = state.namespace
	c.plan.Dirs = append(c.plan.Dirs, state.environment.Dir)
	c.analyzer.history.plans = state.plans
	c.analyzer.simulation.Environment = state.environment
	c.analyzer.Session.ResetEnvironment(state.environment)
}

func (c *cellChecker) beginStep() {
	c.step = staticStep{staticState: c.getState(c.plan.Inside), label: c.label}
}

func (c *cellChecker) endStep() {
	history := &c.analyzer.history
	history.plans = append(history.plans, c.plan)
	c.step.isCertain = c.step.isCertain || hasReboundNames(c.step.namespace, c.plan.After)
	switch {
	case c.plan.Reset:
		history.steps = nil
		clear(history.checkpoints)
	case c.analyzer.simulation.State.Settings.UndoBudget() == 0:
		history.steps = nil
	case c.step.isCertain || c.plan.mayChangeState():
		history.steps = append(history.steps, c.step)
	}
	for _, name := range c.trailingCheckpoints {
		history.checkpoints[name] = c.getState(c.plan.After)
	}
}

// hasReboundNames reports whether the forks from before to after declare or remove a name.
func hasReboundNames(before, after *check.Namespace) bool {
	for ns := after; ns != before && ns.Parent() != nil; ns = ns.Parent() {
		if slices.ContainsFunc(ns.ListChanges(), isolate.IsUndoable) {
			return true
		}
	}
	return false
}

// mayChangeState reports whether a change of a value, of the process or of a file can outlive the cell.
func (p *CheckedPlan) mayChangeState() bool {
	mayWriteFiles := false
	mayWriteMemory := false
	for _, command := range p.ListCommands() {
		writes := magic.Lookup(command.Name).Writes
		mayWriteFiles = mayWriteFiles || writes&magic.Files != 0
		mayWriteMemory = mayWriteMemory || (writes&(magic.Environment|magic.Directory|magic.Arguments) != 0 && command.Args != "")
	}
	for _, step := range p.Steps {
		mayWriteFiles = mayWriteFiles || step.Effects.Files&libmodel.WritesFiles != 0
		mayWriteMemory = mayWriteMemory || step.Effects.StartsGoroutines || len(step.Effects.StateWrites) > 0 ||
			slices.ContainsFunc(step.Effects.ListVars(effects.Write), func(def *check.Def) bool { return def.Name != check.LastResult && !def.IsPrivate() })
	}
	return p.IsPersistent() && (mayWriteFiles || mayWriteMemory)
}

// HasEffects reports whether the cell has a Go segment so far.
func (c *cellChecker) HasEffects() bool {
	return slices.ContainsFunc(c.plan.Steps, func(step CheckedStep) bool { return step.Go != nil })
}

func (c *cellChecker) Undo(stepCount int) error {
	history := &c.analyzer.history
	if len(history.steps) == 0 {
		return errors.New("%undo: nothing to undo")
	}
	undoneLabels := c.analyzer.UndoneLabels
	isKnown := slices.ContainsFunc(history.steps, func(step staticStep) bool { return slices.Contains(undoneLabels, step.label) })
	for stepCount > 0 && len(history.steps) > 0 {
		step := history.steps[len(history.steps)-1]
		history.steps = history.steps[:len(history.steps)-1]
		if !step.isCertain && isKnown && !slices.Contains(undoneLabels, step.label) {
			continue
		}
		if !step.isCertain && !isKnown {
			c.plan.AssumedChanges = append(c.plan.AssumedChanges, step.label)
		}
		c.setState(step.staticState)
		stepCount--
	}
	c.beginStep()
	return nil
}

func (c *cellChecker) SaveCheckpoint(name string) {
	if c.HasEffects() || c.plan.mayChangeState() {
		c.trailingCheckpoints = append(c.trailingCheckpoints, name)
	} else {
		c.analyzer.history.checkpoints[name] = c.getState(c.plan.Inside)
	}
}

func (c *cellChecker) DeleteCheckpoint(name string) { delete(c.analyzer.history.checkpoints, name) }

func (c *cellChecker) Restore(name string) error {
	checkpoint, exists := c.analyzer.history.checkpoints[name]
	if !exists {
		return fmt.Errorf("%%restore: no cell above saves a checkpoint named %q", name)
	}
	c.setState(checkpoint)
	c.step.isCertain = true
	return nil
}
