package dataflow

import (
	"slices"

	"gotestcell/internal/history"
)

// followLog updates the graph if an undo has changed the log's executions before current, which has ended.
// It reports whether the log has current.
func (g *CellGraph) followLog(current *history.Execution) (isLogged bool) {
	executions := g.tracker.log.Executions()
	previouslyLogged := g.logged
	g.logged = executions
	isLogged = len(executions) > 0 && executions[len(executions)-1] == current
	if isLogged {
		executions = executions[:len(executions)-1]
	}
	if len(executions) == len(previouslyLogged) && (len(previouslyLogged) == 0 || executions[len(previouslyLogged)-1] == previouslyLogged[len(previouslyLogged)-1]) {
		return isLogged
	}
	isInLog := map[*history.Execution]bool{}
	for _, execution := range executions {
		isInLog[execution] = true
	}
	for _, node := range g.cells {
		node.selectRun(isInLog)
	}
	g.scan = nil
	return isLogged
}

// selectRun makes the last run that was not undone the current one.
func (n *cellNode) selectRun(isInLog map[*history.Execution]bool) {
	if len(n.runs) == 0 {
		return
	}
	selected := cellRun{execution: &history.Execution{}}
	for _, run := range slices.Backward(n.runs) {
		if !run.isLogged || isInLog[run.execution] {
			selected = run
			break
		}
	}
	n.cellRun = selected
	last := n.runs[len(n.runs)-1].execution
	n.isUndone = selected.execution.Hash != last.Hash
	if n.id == "" { // no editor keeps the undone source
		n.source = selected.execution.Code
		n.hash = selected.execution.Hash
		n.count = selected.execution.Count
		n.isUndone = false
	}
}
