package dataflow

import (
	"cmp"
	"fmt"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/history"
)

// staleKind classifies why a cell is stale. The zero value means that its source or an input changed.
type staleKind uint8

const (
	// outOfOrder means that it ran after itself or a later cell had written its input, or that its
	// own write was overwritten. A user may intend that, so it causes no warning.
	outOfOrder staleKind = iota + 1
	// undeclared means that it uses a name that no cell above declares, which a re-run cannot fix.
	undeclared
)

// staleness is why a cell is stale. The zero value means that it is fresh.
type staleness struct {
	reason string
	kind   staleKind
	// isInherited is true if the only cause is that another stale cell wrote its input.
	isInherited bool
}

// cellScan is the state of a forward pass over the cells of a graph.
type cellScan struct {
	graph *CellGraph
	// position is the index of the next cell.
	position int
	// latestIndex is the highest Index among the executions of the visited cells.
	latestIndex int
	// reaching holds the versions that the visited cells wrote, from the last declaration on.
	reaching map[history.Resource][]*history.Version
	// stale has the visited cells that are stale.
	stale map[*cellNode]staleness
	// checkedInputs reports whether an external input of a visited cell had changed.
	checkedInputs map[history.Input]bool
}

func (g *CellGraph) newScan() *cellScan {
	return &cellScan{
		graph:         g,
		reaching:      map[history.Resource][]*history.Version{},
		stale:         map[*cellNode]staleness{},
		checkedInputs: map[history.Input]bool{},
	}
}

// scanCellsAbove returns the cached scan, advanced to position.
func (g *CellGraph) scanCellsAbove(position int) *cellScan {
	if g.scan == nil || g.scan.position > position {
		g.scan = g.newScan()
	}
	g.scan.advanceTo(position)
	return g.scan
}

func (s *cellScan) advanceTo(position int) {
	for s.position < position {
		s.visit(s.findStaleness(s.graph.cells[s.position]))
	}
}

// visit advances past the next cell, whose staleness is cause.
func (s *cellScan) visit(cause staleness) {
	node := s.graph.cells[s.position]
	s.position++
	if !node.isActive() {
		return
	}
	if cause.reason != "" {
		s.stale[node] = cause
	}
	s.latestIndex = max(s.latestIndex, node.execution.Index)
	for _, version := range s.graph.listWrites(node) {
		resource := normalizeResource(version.Resource)
		if version.IsDeclaration {
			s.reaching[resource] = nil
		}
		// An update of a variable that no cell above declares defines nothing.
		if version.IsDeclaration || version.Kind != history.Variable || len(s.reaching[resource]) > 0 {
			s.reaching[resource] = append(s.reaching[resource], version)
		}
	}
}

// normalizeResource maps a definition to the variable of the same key, because either replaces the other.
func normalizeResource(resource history.Resource) history.Resource {
	if resource.Kind == history.Definition {
		resource.Kind = history.Variable
	}
	return resource
}

func (s *cellScan) listVersions(key string) []*history.Version {
	return s.reaching[history.Resource{Kind: history.Variable, Name: key}]
}

// findReaching returns the last version of resource that a visited cell wrote, or nil.
func (s *cellScan) findReaching(resource history.Resource) *history.Version {
	if versions := s.reaching[normalizeResource(resource)]; len(versions) > 0 {
		return versions[len(versions)-1]
	}
	return nil
}

// findDeclarer returns the last visited cell that declares key, or nil.
func (s *cellScan) findDeclarer(key string) *cellNode {
	if versions := s.listVersions(key); len(versions) > 0 {
		return s.graph.owners[versions[0].Writer]
	}
	return nil
}

// findStaleness returns why node, the next cell, is stale.
func (s *cellScan) findStaleness(node *cellNode) staleness {
	if node.step == nil {
		return s.findChange(node)
	}
	if reason := s.graph.findStepReason(node); reason != "" {
		return staleness{reason: reason}
	}
	return cmp.Or(s.findChange(node), staleness{reason: node.step.watchReason})
}

// findChange returns what has changed since the run of node, the next cell.
func (s *cellScan) findChange(node *cellNode) staleness {
	if !node.isActive() {
		return staleness{}
	}
	if node.isUndone && node.hash != node.execution.Hash {
		return staleness{reason: "its last run was undone", kind: outOfOrder}
	}
	if node.hash != node.execution.Hash {
		return staleness{reason: "it was edited"}
	}
	var cause staleness
	for _, read := range node.reads {
		switch found := s.compareRead(node, read); {
		case found.kind == undeclared:
			return found
		case found.reason != "" && (cause.reason == "" || found.kind < cause.kind):
			cause = found
		}
	}
	for _, input := range node.inputs {
		if _, isChecked := s.checkedInputs[input]; !isChecked {
			s.checkedInputs[input] = s.graph.tracker.hasChanged(input, nil)
		}
		if s.checkedInputs[input] {
			return staleness{reason: s.graph.tracker.describeInput(input) + " changed"}
		}
	}
	if cause.reason != "" {
		return cause
	}
	if name, writer := s.findStaleWriter(node); writer != nil {
		reason := fmt.Sprintf("%s comes from %s, which is stale", name, writer.formatLabel())
		return staleness{reason: reason, kind: s.stale[writer].kind, isInherited: true}
	}
	return staleness{}
}

// compareRead compares the version that reader read with the one that reaches it.
func (s *cellScan) compareRead(reader *cellNode, read cellRead) staleness {
	g := s.graph
	isLater := func(version *history.Version) bool {
		return version != nil && version.Writer.Index > reader.execution.Index
	}
	describeChange := func(version *history.Version) staleness {
		return staleness{reason: fmt.Sprintf("%s changed in %s", formatReadName(read), g.owners[version.Writer].formatLabel())}
	}
	if read.Kind == history.PackageState || g.isForeign(read.Version) {
		if expected := s.findReaching(read.Resource); isLater(expected) {
			return describeChange(expected)
		}
		return staleness{}
	}
	isDeclared := s.findDeclarer(read.Name) != nil
	if read.Version == nil || (!isDeclared && g.projection != nil) { // the tests see the last value
		return staleness{}
	}
	if !isDeclared && read.ViaDynamicCall { // the cell compiles without it
		return staleness{}
	}
	if !isDeclared {
		return staleness{reason: s.describeUndeclared(reader, read), kind: undeclared}
	}
	expected := s.findReaching(read.Version.Resource)
	if expected != read.Version && (read.isAliased || !g.hasEqualDigest(expected, read.Version)) {
		writer := g.owners[read.Version.Writer]
		switch {
		case isLater(expected):
			return describeChange(expected)
		case writer == nil || writer.isDeleted:
			return staleness{reason: formatReadName(read) + " was changed by a deleted cell"}
		case writer == reader:
			return staleness{reason: "it had already changed " + formatReadName(read) + " in an earlier run", kind: outOfOrder}
		case writer.position > reader.position:
			return staleness{reason: fmt.Sprintf("it read %s from %s, which is below it", formatReadName(read), writer.formatLabel()), kind: outOfOrder}
		}
		return staleness{reason: fmt.Sprintf("it read %s from %s, which has been superseded", formatReadName(read), read.Version.Writer.Label()), kind: outOfOrder}
	}
	// The reader has no edge to a heap that was first written after it ran.
	if read.Version.Kind == history.Variable {
		for _, location := range g.tracker.log.ListLocations(read.Name)[1:] {
			if expected := s.findReaching(location); isLater(expected) {
				return describeChange(expected)
			}
		}
	}
	return staleness{}
}

func (s *cellScan) describeUndeclared(reader *cellNode, read cellRead) string {
	declaration := read.Version
	for declaration.Previous != nil {
		declaration = declaration.Previous
	}
	name := formatReadName(read)
	switch declarer := s.graph.owners[declaration.Writer]; {
	case declarer == nil || declarer.isDeleted:
		return "the cell that declared " + name + " was deleted"
	case declarer.position > reader.position && slices.Contains(listDeclaredKeys(declarer.execution), read.Name):
		return fmt.Sprintf("%s is declared below, in %s", name, declarer.formatLabel())
	case declarer.execution.Failed:
		return fmt.Sprintf("%s failed before it declared %s", declarer.formatLabel(), name)
	default:
		return fmt.Sprintf("%s no longer declares %s", declarer.formatLabel(), name)
	}
}

func formatReadName(read cellRead) string {
	switch {
	case read.Kind == history.PackageState:
		return "the state of " + read.Name
	case read.Def != nil:
		return read.Def.Name
	}
	return read.Name
}

func (n *cellNode) formatLabel() string {
	if n.step != nil && n.count == 0 {
		return "cell " + formatCellName(n.step.Cell)
	}
	return fmt.Sprintf("In[%d]", n.count)
}

// findStaleWriter returns a stale cell that wrote something that reader reads, and the name of that.
// It prefers a cell that is not merely out of order. writer is nil if there is none.
func (s *cellScan) findStaleWriter(reader *cellNode) (name string, writer *cellNode) {
	for _, read := range reader.reads {
		if read.Version == nil {
			continue
		}
		expected := s.findReaching(read.Version.Resource)
		if expected == nil {
			continue
		}
		candidate := s.graph.owners[expected.Writer]
		if cause, isStale := s.stale[candidate]; isStale && (writer == nil || (s.stale[writer].kind == outOfOrder && cause.kind != outOfOrder)) {
			name = formatReadName(read)
			writer = candidate
		}
	}
	return name, writer
}

// findWarning returns a line about a stale value or an undeclared name that reader has just used, or "".
func (g *CellGraph) findWarning(reader *cellNode) string {
	if len(reader.reads) == 0 {
		return ""
	}
	s := g.scanCellsAbove(reader.position)
	for _, read := range reader.reads {
		if cause := s.compareRead(reader, read); cause.kind == undeclared {
			return fmt.Sprintf("warning: %s; this cell used its last value", cause.reason)
		}
	}
	// A file may have changed, or been restored, since the cached scan visited its reader.
	isOutdated := false
	for input, hadChanged := range s.checkedInputs {
		isOutdated = isOutdated || ((hadChanged || isWritableInput(input)) && g.tracker.hasChanged(input, nil) != hadChanged)
	}
	if isOutdated {
		g.scan = nil
		s = g.scanCellsAbove(reader.position)
	}
	if name, writer := s.findStaleWriter(reader); writer != nil && s.stale[writer].kind != outOfOrder {
		return fmt.Sprintf("warning: %s is from the stale cell %s (%s); see %%stale", name, writer.formatLabel(), s.stale[writer].reason)
	}
	return ""
}

// listRestoringCells returns the visited cells that must run, in order, for the session to hold the
// value of key that reaches the next cell. It is empty if the session holds that value.
func (s *cellScan) listRestoringCells(key string) []*cellNode {
	g := s.graph
	expected := s.listVersions(key)
	if len(expected) == 0 {
		return nil
	}
	var current *history.Version
	switch def := g.tracker.session.Namespace().Get(key); {
	case def == nil || (def.Kind == check.Var && def.Err != nil):
	case def.Kind != check.Var:
		current = g.tracker.log.FindDeclaration(def)
	default:
		current = s.findCurrentVersion(key)
	}
	if g.isForeign(current) {
		return nil
	}
	// If the session holds an intermediate value, only the later updates are missing.
	validCount := len(expected)
	for validCount > 0 && !g.isInterchangeable(current, expected[validCount-1]) {
		validCount--
	}
	var nodes []*cellNode
	for _, version := range expected[validCount:] {
		nodes = append(nodes, g.owners[version.Writer])
	}
	return nodes
}

// findCurrentVersion returns the session's version of the variable key. It returns nil if the
// variable points into a heap whose version differs from the one that reaches the next cell.
func (s *cellScan) findCurrentVersion(key string) (current *history.Version) {
	for _, version := range s.graph.tracker.log.VariableVersions(key) {
		switch effectiveVersion := s.graph.skipNoOps(version); {
		case version.Kind == history.Variable:
			current = effectiveVersion
		case effectiveVersion != s.findReaching(version.Resource):
			return nil
		}
	}
	return current
}

// findOverwrittenCells returns, after a complete scan, the last writer of each bound name whose value
// in the session is not the one that this writer left.
func (s *cellScan) findOverwrittenCells() map[*cellNode]staleness {
	overwritten := map[*cellNode]staleness{}
	for resource := range s.reaching {
		if resource.Kind != history.Variable || (s.graph.projection != nil && !s.graph.projection.targetKeys[resource.Name]) {
			continue
		}
		def := s.graph.tracker.session.Namespace().Get(resource.Name)
		if def == nil || def.Kind == check.Import {
			continue
		}
		if nodes := s.listRestoringCells(resource.Name); len(nodes) > 0 {
			writer := nodes[len(nodes)-1]
			reason := def.Name + " no longer has the value that it set"
			// The minimum makes the reason independent of map order.
			overwritten[writer] = staleness{reason: min(reason, cmp.Or(overwritten[writer].reason, reason)), kind: outOfOrder}
		}
	}
	return overwritten
}

// findStaleNodes returns every stale cell.
func (g *CellGraph) findStaleNodes() map[*cellNode]staleness {
	scan := g.newScan()
	scan.advanceTo(len(g.cells))
	for node, cause := range scan.findOverwrittenCells() {
		if existing := scan.stale[node]; existing.reason == "" || existing.isInherited {
			scan.stale[node] = cause
		}
	}
	return scan.stale
}

// ListStaleCells returns the stale cells in notebook order.
func (g *CellGraph) ListStaleCells() []StaleCell {
	stale := g.findStaleNodes()
	var cells []StaleCell
	for _, node := range g.cells {
		if cause, isStale := stale[node]; isStale {
			cells = append(cells, node.describe(cause.reason))
		}
	}
	return cells
}

func (n *cellNode) describe(reason string) StaleCell {
	return StaleCell{CellID: n.id, Label: n.formatLabel(), Code: n.source, Reason: reason}
}
