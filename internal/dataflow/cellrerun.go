package dataflow

import (
	"cmp"
	"maps"
	"slices"

	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
)

// Rerun is a request to run a cell again.
type Rerun struct {
	StaleCell
	// Count is the cell's execution count, which a re-run keeps.
	Count int

	node *cellNode
}

// maxRerunCount bounds the runs of one cell in one request, in case cells keep invalidating each other.
const maxRerunCount = 4

// rerunScheduler runs the stale cells in order. The session may no longer hold an input of such a
// cell, because that cell or a later one modified it. The scheduler then also runs the cells that
// produce the input, from its declaration on, so that no mutation is applied twice.
//
// It alternates between two phases until no cell runs. plan computes those restoring cells as a fixed
// point, and runPass runs the cells. One round suffices unless a cell accesses other variables than
// it did before.
type rerunScheduler struct {
	graph   *CellGraph
	execute func(*Rerun) error
	// isRequested is false in reactive mode. See RunStaleCells.
	isRequested bool
	// target, if not nil, is a cell that the caller is about to run. Only the cells above it run.
	target *cellNode
	// forced maps the cells that must run even if they are fresh to the reason.
	forced    map[*cellNode]string
	runCounts map[*cellNode]int
}

// RunStaleCells calls execute for each cell that must run for the session to hold the values of a run
// from top to bottom. execute must record the execution in g, and its first error stops the scheduler.
// If isRequested is false, an undone cell is skipped, and so is one that failed to compile until a
// cell above it has run.
func (g *CellGraph) RunStaleCells(isRequested bool, execute func(*Rerun) error) error {
	s := &rerunScheduler{graph: g, execute: execute, isRequested: isRequested, runCounts: map[*cellNode]int{}}
	return s.run()
}

// RestoreInputs is RunStaleCells for the cells above the cell cellID, which is about to run with
// source. It also reverts what that cell and the cells below it did to its inputs.
func (g *CellGraph) RestoreInputs(cellID, source string, execute func(*Rerun) error) error {
	target := g.cellsByID[cellID]
	if target == nil || !target.isActive() {
		return nil
	}
	g.setSource(target, source)
	s := &rerunScheduler{graph: g, execute: execute, target: target, runCounts: map[*cellNode]int{}}
	return s.run()
}

func (s *rerunScheduler) run() error {
	log := s.graph.tracker.log
	for {
		startIndex := log.LastIndex()
		s.plan()
		isComplete, err := s.runPass()
		// The last cell of a projection may have run its tests, so it must not run again.
		if err != nil || log.LastIndex() == startIndex || (isComplete && s.graph.projection != nil) {
			return err
		}
	}
}

// plan sets s.forced.
func (s *rerunScheduler) plan() {
	s.forced = map[*cellNode]string{}
	if s.target == nil {
		scan := s.graph.newScan()
		scan.advanceTo(len(s.graph.cells))
		for node, cause := range scan.findOverwrittenCells() {
			s.forced[node] = cause.reason
		}
	}
	for previousCount := -1; previousCount != len(s.forced); {
		previousCount = len(s.forced)
		s.simulatePass()
	}
}

// simulatePass forces the cells that restore the inputs of each cell that runPass may run.
func (s *rerunScheduler) simulatePass() {
	scan := s.graph.newScan()
	writtenResources := map[history.Resource]bool{}
	isAffected := func(read cellRead) bool {
		return writtenResources[normalizeResource(read.Resource)] || (read.Version != nil && writtenResources[read.Version.Resource])
	}
	for _, node := range s.graph.cells {
		cause := scan.findStaleness(node)
		mayBeStale := s.findReason(node, cause, writtenResources) != "" || slices.ContainsFunc(node.reads, isAffected)
		mayRun := mayBeStale && s.isRunnable(scan, node, cause, len(writtenResources) > 0)
		if !mayRun && node != s.target {
			scan.visit(cause)
			continue
		}
		for _, key := range listInputKeys(node) {
			if s.forced[scan.findDeclarer(key)] != "" {
				continue
			}
			for _, restorer := range scan.listRestoringCells(key) {
				s.forced[restorer] = cmp.Or(s.forced[restorer], "it restores "+key+" for "+node.formatLabel())
			}
		}
		if node == s.target {
			return
		}
		s.addWrites(writtenResources, node)
		scan.visit(staleness{})
	}
}

// runPass runs the cells in order. It stops early if the plan is found to be incomplete.
func (s *rerunScheduler) runPass() (isComplete bool, err error) {
	scan := s.graph.newScan()
	writtenResources := map[history.Resource]bool{}
	for position, node := range slices.Clone(s.graph.cells) {
		if node == s.target {
			break
		}
		cause := scan.findStaleness(node)
		reason := s.findReason(node, cause, writtenResources)
		if reason == "" || !s.isRunnable(scan, node, cause, false) {
			cause.reason = reason
			scan.visit(cause)
			continue
		}
		if slices.ContainsFunc(listInputKeys(node), func(key string) bool { return len(scan.listRestoringCells(key)) > 0 }) {
			return false, nil
		}
		s.runCounts[node]++
		if err := s.execute(&Rerun{StaleCell: node.describe(reason), Count: node.count, node: node}); err != nil {
			return false, err
		}
		if node.position != position || !node.isActive() {
			return false, nil
		}
		s.addWrites(writtenResources, node)
		clear(scan.checkedInputs)
		if node.step == nil {
			scan.visit(scan.findStaleness(node))
		} else { // the cells below it must run even if its input has changed again
			scan.visit(staleness{})
		}
	}
	return true, nil
}

// findReason returns why node must run, or "". writtenResources holds what the cells before it wrote in this pass.
func (s *rerunScheduler) findReason(node *cellNode, cause staleness, writtenResources map[history.Resource]bool) string {
	if reason := cmp.Or(cause.reason, s.forced[node]); reason != "" || !node.isActive() {
		return reason
	}
	for _, version := range s.graph.listWrites(node) {
		if resource := normalizeResource(version.Resource); resource.Kind == history.Variable && writtenResources[resource] {
			return "a cell above set " + version.Name + " again"
		}
	}
	return ""
}

func (s *rerunScheduler) addWrites(writtenResources map[history.Resource]bool, node *cellNode) {
	for _, version := range s.graph.listWrites(node) {
		writtenResources[normalizeResource(version.Resource)] = true
	}
}

// isRunnable reports whether a run of node, the next cell of scan, can make it fresh. An inherited
// cause means that a cell above cannot run. isAfterRun is true if a cell above is expected to run first.
func (s *rerunScheduler) isRunnable(scan *cellScan, node *cellNode, cause staleness, isAfterRun bool) bool {
	isSuspended := !s.isRequested && (node.isUndone || (!isAfterRun && node.rejectedAt > scan.latestIndex))
	if !node.isActive() || cause.isInherited || cause.kind == undeclared || isSuspended || s.runCounts[node] == maxRerunCount {
		return false
	}
	// A visited cell that is still stale cannot run, so it cannot restore an input either.
	isStale := func(restorer *cellNode) bool { return scan.stale[restorer].reason != "" }
	return len(scan.stale) == 0 || !slices.ContainsFunc(listInputKeys(node), func(key string) bool {
		return slices.ContainsFunc(scan.listRestoringCells(key), isStale)
	})
}

// listInputKeys returns the keys that node may read when it runs again, sorted.
func listInputKeys(node *cellNode) []string {
	keys := map[string]bool{}
	if node.hash != node.execution.Hash {
		maps.Copy(keys, fingerprint.FindIdentifiers(node.source))
		for _, key := range listDeclaredKeys(node.execution) {
			delete(keys, key)
		}
	}
	for _, read := range node.reads {
		if read.Kind != history.PackageState {
			keys[read.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(keys))
}
