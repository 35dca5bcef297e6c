package dataflow

// ListStaleTests returns, in notebook order, the fresh cells whose tests read a name that a cell above has
// written since, and for which the session holds the values of a run from top to bottom. Running only
// their tests makes them current. watches holds the stale results by cell ID.
func (g *CellGraph) ListStaleTests(watches map[string]*Watch) (cells []StaleCell) {
	if len(watches) == 0 {
		return nil
	}
	scan := g.newScan()
	for _, node := range g.cells {
		scan.advanceTo(node.position + 1)
		if watch := watches[node.id]; watch != nil && node.isActive() && scan.stale[node].reason == "" && scan.hasNewInputs(watch) {
			cells = append(cells, node.describe("its tests are stale: "+watch.Reason))
		}
	}
	return cells
}

// hasNewInputs reports whether the visited cells wrote a name of watch after its tests ran, and the session
// holds what they wrote to all its names.
func (s *cellScan) hasNewInputs(watch *Watch) (hasNew bool) {
	for key := range watch.names {
		versions := s.listVersions(key)
		if len(versions) == 0 {
			continue
		}
		if len(s.listRestoringCells(key)) > 0 {
			return false
		}
		hasNew = hasNew || versions[len(versions)-1].Writer.Index > watch.testedAt
	}
	return hasNew
}
