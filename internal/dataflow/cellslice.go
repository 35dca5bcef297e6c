package dataflow

import (
	"cmp"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/notebook"
)

// To run one cell's tests, the scheduler works on a projection of the graph onto the static slice of
// that cell. A projection differs from the graph in two ways. A cell that has not run with its current
// source has its static record in place of a run. And the writes of the cells below the target and of a
// console are foreign: they are part of the live values, so the scheduler does not revert them.

// Step is a cell in the static slice of a target cell.
type Step struct {
	*notebook.Cell
	// Static is the cell's record in the log of the static analysis.
	Static *history.Execution
	// Declares holds the keys of its declarations that are still bound at the target.
	Declares []string
	// AllowsFailure is true if the cell is expected to fail, so that a failure is not retried.
	AllowsFailure bool
}

// SliceRequest is a request to bring a target cell and its dependencies up to date.
type SliceRequest struct {
	// File is the notebook, and Steps are the static slice of the target, which is the last step.
	File  *notebook.Notebook
	Steps []Step
	// TargetReason, if not "", forces the target to run, and is reported as the reason.
	TargetReason string
	// ListStaleCells returns the cells that the watch of the target's result reports as stale.
	ListStaleCells func() []StaleCell
	// Execute runs cell in the tracker's session. An error stops the scheduler.
	Execute func(cell *notebook.Cell, reason string) error
}

// projection is the state of a graph that holds only the steps of a SliceRequest.
type projection struct {
	source *CellGraph
	// cellsByID has the cells of the file, and hashesAbove the hashes of those up to the target.
	cellsByID   map[string]*notebook.Cell
	hashesAbove map[string]string
	// targetKeys are the names that the target and its tests use or declare.
	targetKeys map[string]bool
}

// stepState is the part of a cellNode that only a projection has.
type stepState struct {
	Step
	// pendingReason is why the cell must run regardless of its inputs, and watchReason is from
	// SliceRequest.ListStaleCells. Both are cleared by a run, as is Declares.
	pendingReason, watchReason string
}

// RunSlice is RunStaleCells for the steps of request, including those that have not run.
func (g *CellGraph) RunSlice(request SliceRequest) error {
	if err := g.runSteps(request); err != nil {
		return err
	}
	// The tests may also use a cell that is unsaved, is below the target, or came from a console.
	unlisted := g.listUnlistedSteps(request)
	if len(unlisted) == 0 {
		return nil
	}
	request.Steps = slices.Insert(slices.Clone(request.Steps), len(request.Steps)-1, unlisted...)
	return g.runSteps(request)
}

func (g *CellGraph) runSteps(request SliceRequest) error {
	projected := g.project(request)
	return projected.RunStaleCells(true, func(rerun *Rerun) error {
		node := rerun.node
		err := request.Execute(node.step.Cell, rerun.Reason)
		node.step = &stepState{Step: Step{Cell: node.step.Cell}}
		projected.loadRun(node, cmp.Or(g.findLastExecution(node.step.Cell), &history.Execution{}))
		return err
	})
}

func (g *CellGraph) findLastExecution(cell *notebook.Cell) *history.Execution {
	return g.tracker.log.FindLast(cell.ID, fingerprint.HashCell(cell.Source))
}

// listUnlistedSteps returns the stale cells that are in the live slice of the target but not in the static one.
func (g *CellGraph) listUnlistedSteps(request SliceRequest) (steps []Step) {
	staleCells := request.ListStaleCells()
	if len(staleCells) == 0 {
		return nil
	}
	isListed := map[*history.Execution]bool{}
	for _, step := range request.Steps {
		isListed[g.findLastExecution(step.Cell)] = true
	}
	cellsByID := indexCellsByID(request.File)
	for _, stale := range staleCells {
		cell := cellsByID[stale.CellID]
		if !history.IsStableID(stale.CellID) {
			cell = &notebook.Cell{ID: stale.CellID, Type: "code", Source: stale.Code}
		}
		if cell == nil {
			continue
		}
		if last := g.findLastExecution(cell); last != nil && !isListed[last] {
			steps = append(steps, Step{Cell: cell, Static: last})
		}
	}
	return steps
}

func indexCellsByID(file *notebook.Notebook) map[string]*notebook.Cell {
	cellsByID := map[string]*notebook.Cell{}
	for _, cell := range slices.Backward(file.Cells) {
		cellsByID[cell.ID] = cell
	}
	return cellsByID
}

// project returns the projection of g for request.
func (g *CellGraph) project(request SliceRequest) *CellGraph {
	target := request.Steps[len(request.Steps)-1]
	state := &projection{source: g, cellsByID: indexCellsByID(request.File), hashesAbove: map[string]string{}, targetKeys: map[string]bool{}}
	for id, cell := range state.cellsByID {
		if cell.Position <= target.Position {
			state.hashesAbove[id] = fingerprint.HashCell(cell.Source)
		}
	}
	for _, read := range target.Static.Reads {
		state.targetKeys[read.Name] = true
	}
	for _, key := range target.Declares {
		state.targetKeys[key] = true
	}
	watchReasons := map[*history.Execution]string{}
	for _, stale := range request.ListStaleCells() {
		watchReasons[g.findLastExecution(&notebook.Cell{ID: stale.CellID, Source: stale.Code})] = stale.Reason
	}

	projected := &CellGraph{tracker: g.tracker, values: g.values, owners: maps.Clone(g.owners), cellsByID: map[string]*cellNode{}, projection: state}
	lastExecutions := make([]*history.Execution, len(request.Steps))
	for position, step := range request.Steps {
		last := g.findLastExecution(step.Cell)
		lastExecutions[position] = last
		node := &cellNode{id: step.ID, position: position, source: step.Source, step: &stepState{Step: step, watchReason: watchReasons[last]}}
		node.step.pendingReason = findPendingReason(step, last, step.Cell == target.Cell)
		if step.Cell == target.Cell {
			node.step.pendingReason = cmp.Or(node.step.pendingReason, request.TargetReason)
		}
		if last != nil {
			node.count = last.Count
			projected.owners[last] = node
			projected.cellsByID[last.CellID] = node
		}
		projected.cellsByID[step.ID] = node
		projected.cells = append(projected.cells, node)
	}
	for execution := range g.owners {
		if node := projected.cellsByID[execution.CellID]; node != nil && execution.CellID != "" {
			projected.owners[execution] = node
		}
	}
	for position, node := range projected.cells {
		if node.step.pendingReason == "" {
			projected.loadRun(node, lastExecutions[position])
		} else {
			projected.loadStaticRecord(node)
		}
	}
	return projected
}

// findPendingReason returns why step, whose last execution is last or nil, must run regardless of its inputs.
func findPendingReason(step Step, last *history.Execution, isTarget bool) string {
	switch {
	case last == nil || (isTarget && last.CellID != step.ID):
		return "it had not run in this session"
	case last.Hash != fingerprint.HashCell(step.Source):
		return "its source changed"
	case last.Failed && (isTarget || !step.AllowsFailure):
		return "its last run failed"
	}
	return ""
}

// loadRun makes execution the run of node, a cell of the projection g.
func (g *CellGraph) loadRun(node *cellNode, execution *history.Execution) {
	g.owners[execution] = node
	node.hash = execution.Hash
	node.count = execution.Count
	node.cellRun = cellRun{execution: execution, inputs: listCellInputs(execution)}
	if recorded := g.projection.source.owners[execution]; recorded != nil && recorded.execution == execution {
		node.inputs = recorded.inputs
		for _, read := range recorded.reads {
			read.Version = g.skipNoOps(read.Version)
			node.reads = append(node.reads, read)
		}
	}
}

// loadStaticRecord gives node, a cell of the projection g, the reads and writes of its static record.
func (g *CellGraph) loadStaticRecord(node *cellNode) {
	static := node.step.Static
	g.owners[static] = node
	// The alias classes of two logs have unrelated names.
	writes := slices.DeleteFunc(slices.Clone(static.Writes), func(version *history.Version) bool { return version.Kind == history.Heap })
	node.cellRun = cellRun{execution: &history.Execution{Writes: writes}}
	for _, read := range static.Reads {
		if read.Kind == history.Variable && read.Mode != history.Referenced && read.Name != check.LastResult {
			node.reads = append(node.reads, cellRead{Resource: read.Resource})
		}
	}
}

// findStepReason returns why node, a cell of the projection g, must run even if its inputs are unchanged.
func (g *CellGraph) findStepReason(node *cellNode) string {
	if node.step.pendingReason != "" || node.execution.Failed {
		return node.step.pendingReason
	}
	for _, key := range node.step.Declares {
		if def := g.tracker.session.Namespace().Get(key); def == nil || (def.Kind == check.Var && def.Err != nil) {
			return key + " was lost"
		}
	}
	return ""
}

// isForeign reports whether g is a projection, and version is part of the live values that it keeps.
// A write is reverted if a step made it, or a cell that was since deleted or edited above the target.
// So is a declaration above the target, since a step replaces it.
func (g *CellGraph) isForeign(version *history.Version) bool {
	if g.projection == nil || version == nil {
		return false
	}
	writer := version.Writer
	if owner := g.owners[writer]; owner != nil && owner.step != nil {
		return false
	}
	if !history.IsStableID(writer.CellID) {
		return true
	}
	hash, isAbove := g.projection.hashesAbove[writer.CellID]
	return g.projection.cellsByID[writer.CellID] != nil && (!isAbove || (hash == writer.Hash && !version.IsDeclaration))
}
