package dataflow

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/notebook"
)

// CellGraph is the view of a tracker's log in notebook order: each cell with its last execution.
//
// Staleness is a reaching-definitions analysis. A cell is fresh if each version that it read equals
// the one that reaches its position, which is the version that a run from top to bottom would give
// it. See cellScan. A CellGraph is not safe for concurrent use.
type CellGraph struct {
	tracker *Tracker
	// cells are in notebook order. Until SetOrder is called, that is the order of first execution,
	// with each declaration moved above its uses.
	cells     []*cellNode
	cellsByID map[string]*cellNode
	// hasEditorOrder is true after SetEditorCells.
	hasEditorOrder bool

	// owners maps each recorded execution to its cell, and values describes the versions that it wrote.
	owners map[*history.Execution]*cellNode
	values map[*history.Version]value
	// inputReaders are the cells that have had an external input.
	inputReaders map[*cellNode]bool
	// logged is the log's Executions at the last call of Record.
	logged []*history.Execution
	// scan covers a prefix of cells, or is nil. It makes a run from top to bottom take linear time.
	scan *cellScan
	// projection is nil unless the graph was made by project.
	projection *projection
}

// cellNode is a cell of the notebook.
type cellNode struct {
	// id is empty if the front end sends none. position is the index in CellGraph.cells.
	id       string
	position int
	// source is the latest known text, and hash is its fingerprint.HashCell.
	source, hash string
	// count is the execution count that the cell's prompt shows.
	count     int
	isDeleted bool
	// rejectedAt is the Index of the last execution if that failed before any code ran, and otherwise 0.
	rejectedAt int
	// isUndone is true if an undo reverted the last run, and no earlier run has the same source.
	isUndone bool

	// cellRun is the last run that was neither rejected nor undone. Its execution is nil if the cell
	// has not run since the last reset.
	cellRun
	// runs are the earlier runs that an undo can return to, followed by the last one.
	runs []cellRun
	// step is nil outside a projection.
	step *stepState
}

// cellRun is one execution of a cell.
type cellRun struct {
	execution *history.Execution
	// isLogged is true if execution was appended to the log's Executions.
	isLogged bool
	// reads are the edges of execution that determine staleness.
	reads []cellRead
	// inputs are those of execution, updated for the writes of this cell and of the cells below it.
	inputs []history.Input
}

func (n *cellNode) isActive() bool { return n.execution != nil && !n.isDeleted }

// cellRead is a use-def edge of a cell.
type cellRead struct {
	history.Read
	// isAliased is true if the variable had an alias after the cell, so that an equal copy cannot replace it.
	isAliased bool
}

// NewCellGraph returns a graph without cells.
func NewCellGraph(tracker *Tracker) *CellGraph {
	return &CellGraph{
		tracker:      tracker,
		cellsByID:    map[string]*cellNode{},
		owners:       map[*history.Execution]*cellNode{},
		values:       map[*history.Version]value{},
		inputReaders: map[*cellNode]bool{},
	}
}

// Reset discards the executions, as %reset does. The order of the cells is kept.
func (g *CellGraph) Reset() {
	for _, node := range g.cells {
		node.cellRun = cellRun{}
		node.runs = nil
	}
	clear(g.owners)
	clear(g.values)
	g.logged = nil
	g.scan = nil
}

// MarkDeleted records that the front end deleted the cell cellID.
func (g *CellGraph) MarkDeleted(cellID string) {
	if node := g.cellsByID[cellID]; node != nil {
		node.isDeleted = true
		g.invalidateScan(node)
	}
}

// SetEditorCells records the sources and the order of cells. Any other cell with an ID is deleted.
func (g *CellGraph) SetEditorCells(cells []*notebook.Cell) {
	g.hasEditorOrder = true
	for _, node := range g.cellsByID {
		node.isDeleted = true
	}
	for _, cell := range cells {
		if cell.Type != "code" || cell.ID == "" {
			continue
		}
		node := g.ensureNode(cell.ID)
		node.isDeleted = false
		g.setSource(node, cell.Source)
	}
	g.SetOrder(cells)
}

func (g *CellGraph) setSource(node *cellNode, source string) {
	if node.source != source {
		node.source = source
		node.hash = fingerprint.HashCell(source)
		node.rejectedAt = 0
		g.invalidateScan(node)
	}
}

// HasEditorOrder reports whether SetEditorCells was called.
func (g *CellGraph) HasEditorOrder() bool { return g.hasEditorOrder }

// SetOrder sorts the graph's cells as in cells. A cell that is absent stays after its predecessor.
func (g *CellGraph) SetOrder(cells []*notebook.Cell) {
	ranks := map[*cellNode]int{}
	for index, cell := range cells {
		if node := g.cellsByID[cell.ID]; node != nil {
			ranks[node] = index + 1
		}
	}
	previousRank := 0
	for _, node := range g.cells {
		previousRank = cmp.Or(ranks[node], previousRank)
		ranks[node] = previousRank
	}
	g.sortCells(ranks)
}

func (g *CellGraph) sortCells(ranks map[*cellNode]int) {
	slices.SortStableFunc(g.cells, func(a, b *cellNode) int { return cmp.Compare(ranks[a], ranks[b]) })
	for position, node := range g.cells {
		node.position = position
	}
	g.scan = nil
}

// ensureNode returns the cell cellID. It appends a new one if cellID is unknown or empty.
func (g *CellGraph) ensureNode(cellID string) *cellNode {
	node := g.cellsByID[cellID]
	if node == nil {
		node = &cellNode{id: cellID, position: len(g.cells)}
		g.cells = append(g.cells, node)
	}
	if cellID != "" {
		g.cellsByID[cellID] = node
	}
	return node
}

func (g *CellGraph) invalidateScan(changed *cellNode) {
	if g.scan != nil && changed.position < g.scan.position {
		g.scan = nil
	}
}

// Record adds the execution of recording, which must be committed, to the graph. It returns a
// one-line warning if the execution used a stale value, and otherwise "".
func (g *CellGraph) Record(ctx context.Context, recording *Recording) (warning string) {
	execution := recording.execution
	isLogged := g.followLog(execution)
	node := g.findNode(recording)
	if node == nil {
		reader := &cellNode{position: len(g.cells), cellRun: cellRun{execution: execution, reads: g.selectReads(recording)}}
		return g.findWarning(reader)
	}
	g.invalidateScan(node)
	node.source = execution.Code
	node.hash = execution.Hash
	node.count = execution.Count
	node.isDeleted = false
	if execution.Failed && len(execution.Segments) == 0 && node.execution != nil {
		node.rejectedAt = execution.Index
		return ""
	}
	node.rejectedAt = 0
	node.isUndone = false
	node.execution = execution
	node.isLogged = isLogged
	node.inputs = listCellInputs(execution)
	if len(node.inputs) > 0 {
		g.inputReaders[node] = true
	}
	g.owners[execution] = node
	node.reads = g.selectReads(recording)
	if count := len(node.runs); count > 0 && !node.runs[count-1].isLogged && !isLogged {
		delete(g.owners, node.runs[count-1].execution)
		node.runs = node.runs[:count-1]
	}
	node.runs = append(node.runs, node.cellRun)
	g.recordValues(ctx, recording)
	g.acceptExternalWrites(node, recording)
	g.moveDeclarersAbove(node)
	return g.findWarning(node)
}

// listCellInputs returns the external inputs whose change makes the cell of execution stale.
func listCellInputs(execution *history.Execution) []history.Input {
	return slices.DeleteFunc(slices.Concat(execution.Inputs, execution.DeclaredInputs, execution.SourceFiles), isTempDirectory)
}

// isTempDirectory reports whether input is the temporary directory, which any process may change.
func isTempDirectory(input history.Input) bool {
	return input.ResourceKind == history.File && input.Path == filepath.Clean(os.TempDir())
}

// findNode returns the cell of recording. It returns nil for code without a cell ID that writes nothing.
func (g *CellGraph) findNode(recording *Recording) *cellNode {
	execution := recording.execution
	if recording.rerunNode != nil {
		return recording.rerunNode
	}
	if execution.CellID == "" && !slices.ContainsFunc(execution.Writes, isNotebookWrite) && recording.unchangedInputs == nil {
		return nil
	}
	if declared := listDeclaredKeys(execution); execution.CellID == "" && recording.IsConsole && len(declared) > 0 {
		declarer := g.scanCellsAbove(len(g.cells)).findDeclarer(declared[0])
		readsDeclarer := slices.ContainsFunc(execution.Reads, func(read history.Read) bool {
			return read.Def == nil && read.Kind == history.Variable && slices.Contains(declared, read.Name)
		})
		if declarer != nil && !readsDeclarer && slices.Equal(declared, listDeclaredKeys(declarer.execution)) {
			return declarer
		}
	}
	return g.ensureNode(execution.CellID)
}

// isNotebookWrite reports whether later cells can depend on version. The last result is excluded,
// because every cell may replace it, and so is package state that a library is only assumed to modify.
func isNotebookWrite(version *history.Version) bool {
	return version.Name != check.LastResult && (version.Kind != history.PackageState || version.IsExplicit)
}

// listDeclaredKeys returns the keys that execution declared, sorted.
func listDeclaredKeys(execution *history.Execution) []string {
	keys := map[string]bool{}
	for _, version := range execution.Writes {
		if version.IsDeclaration && isNotebookWrite(version) {
			keys[version.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// selectReads returns the edges of the execution of recording that determine staleness. Those of the
// names that the cell uses come first, since a message names the first that is stale.
func (g *CellGraph) selectReads(recording *Recording) []cellRead {
	var reads, dynamicReads []cellRead
	for _, read := range recording.execution.Reads {
		isOwn := read.Version == nil || read.Version.Writer == recording.execution
		if isOwn || g.owners[read.Version.Writer] == nil || read.Name == check.LastResult {
			continue
		}
		isAliased := read.Kind == history.Variable && g.isAliased(read.Name)
		isOverwritten := read.Mode == history.Possible && recording.assignedKeys[read.Name] && !isAliased
		isValue := read.Kind == history.Variable && read.Def == nil && !isOverwritten
		isCode := read.Kind == history.Definition && read.Mode == history.Executed
		if !isValue && !isCode && read.Kind != history.PackageState {
			continue
		}
		read.Version = g.skipNoOps(read.Version)
		if read.ViaDynamicCall {
			dynamicReads = append(dynamicReads, cellRead{read, isAliased})
		} else {
			reads = append(reads, cellRead{read, isAliased})
		}
	}
	return append(reads, dynamicReads...)
}

func (g *CellGraph) isAliased(key string) bool { return len(g.tracker.log.ListLocations(key)) > 1 }

// moveDeclarersAbove corrects an inferred order. If reader uses a name that only a later cell
// declares, that cell was inserted above reader, and so were the later cells that it depends on.
func (g *CellGraph) moveDeclarersAbove(reader *cellNode) {
	if g.hasEditorOrder || len(reader.reads) == 0 {
		return
	}
	scan := g.scanCellsAbove(reader.position)
	isMoved := map[*cellNode]bool{}
	for pending := []*cellNode{reader}; len(pending) > 0; pending = pending[1:] {
		for _, read := range pending[0].reads {
			if read.Kind == history.PackageState || scan.findDeclarer(read.Name) != nil {
				continue
			}
			for version := read.Version; version != nil; version = version.Previous {
				writer := g.owners[version.Writer]
				if writer != nil && writer.position > reader.position && !isMoved[writer] {
					isMoved[writer] = true
					pending = append(pending, writer)
				}
			}
		}
	}
	if len(isMoved) == 0 {
		return
	}
	ranks := map[*cellNode]int{}
	for _, node := range g.cells[reader.position:] {
		if !isMoved[node] {
			ranks[node] = 1
		}
	}
	g.sortCells(ranks)
}
