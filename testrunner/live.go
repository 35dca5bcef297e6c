package testrunner

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"gotestcell/internal/dataflow"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
)

// editorState holds the cells of an editor, which may be unsaved. A result of this session is validated
// against the edits that were made after it.
type editorState struct {
	// current is nil until an editor has sent its cells.
	current *editorVersion
	// baselines holds the version that was current when a report was made, if that is not current.
	baselines map[*report]*editorVersion
}

// editorVersion is one version of the editor's cells.
type editorVersion struct {
	cells []*notebook.Cell
	// hashes is parallel to cells.
	hashes []string
	index  *dataflow.CellIndex
}

// SetEditorCells records the current cells of an editor.
func (r *Runner) SetEditorCells(file *notebook.Notebook) {
	for _, cell := range file.Cells {
		r.restoreDeletedCell(cell.ID)
	}
	previous := r.editor.current
	isSameCell := func(a, b *notebook.Cell) bool {
		return a.ID == b.ID && a.Position == b.Position && a.Source == b.Source && slices.Equal(a.Tags, b.Tags)
	}
	if previous != nil && slices.EqualFunc(previous.cells, file.Cells, isSameCell) {
		return
	}
	baselines := map[*report]*editorVersion{}
	for _, p := range r.listEditorReports() {
		baselines[p] = cmp.Or(r.editor.baselines[p], previous)
	}
	current := &editorVersion{cells: file.Cells, index: dataflow.NewCellIndex(file)}
	for _, cell := range file.Cells {
		current.hashes = append(current.hashes, fingerprint.HashCell(cell.Source))
	}
	r.editor = editorState{current: current, baselines: baselines}
}

// listEditorReports returns the results of this session's cells, latest first. They include the fresh
// results that a cell displays but that are not stored, such as those of %doctests.
func (r *Runner) listEditorReports() (reports []*report) {
	for _, s := range r.suites {
		if s.report != nil && !r.isDeleted(s.execution.CellID) {
			reports = append(reports, s.report)
		}
	}
	for _, p := range r.reports {
		if !p.isStored && p.CellID != "" && len(p.Tests) > 0 && slices.ContainsFunc(p.badges, func(b badge) bool { return b.view == badgeInCell }) {
			if p.Dependencies.Cells == nil {
				p.Dependencies = p.watch.Dependencies(r.store.dir)
			}
			reports = append(reports, p)
		}
	}
	slices.SortStableFunc(reports, func(a, b *report) int { return b.RanAt.Compare(a.RanAt) })
	return reports
}

// findStaleReason returns the edit that invalidates p, or "". The tracker watches files and the
// environment, and has validated each cell that ran with its current source.
func (e *editorState) findStaleReason(p *report, log *history.Log) string {
	// An execution without a cell ID, such as one from a console, is not in any editor.
	otherCells := slices.DeleteFunc(slices.Clone(p.Dependencies.Cells[1:]), func(version dataflow.CellVersion) bool { return version.ID == "" })
	versions := slices.Concat(p.Dependencies.Cells[:1], otherCells)
	baseline := e.baselines[p]
	if baseline == nil {
		return e.current.index.FindEdit(versions)
	}

	knownHashes := map[string]bool{}
	for _, version := range versions {
		knownHashes[version.Hash] = true
	}
	order := baseline.index.OrderHashes(slices.Sorted(maps.Keys(knownHashes)))
	for i, cell := range baseline.cells {
		if cell.ID == p.CellID {
			break
		}
		knownHashes[baseline.hashes[i]] = true
	}
	for i, cell := range e.current.cells {
		if last := log.LastOfCell(cell.ID); last != nil && last.Hash == e.current.hashes[i] && !last.Failed {
			knownHashes[last.Hash] = true
		}
	}
	dependencies := dataflow.Dependencies{Cells: versions, Names: p.Dependencies.Names, KnownCellHashes: slices.Sorted(maps.Keys(knownHashes)), Order: order}
	return e.current.index.FindStaleReason(dependencies, "")
}

// applyEditorCells marks as stale the results of this session, and the stored entries, that the
// editor's cells invalidate.
func (r *Runner) applyEditorCells(entries []storedResult) {
	if r.editor.current == nil {
		return
	}
	for _, p := range r.listEditorReports() {
		// The editor's cells may predate an execution from another client.
		if baseline := r.editor.baselines[p]; baseline != nil && p.CellID != "" && !p.Stale {
			if reason := r.editor.findStaleReason(p, r.tracker.Log()); reason != "" {
				r.markStale(p, reason)
			}
		}
	}
	for i := range entries {
		if entry := &entries[i]; !entry.Stale {
			entry.Reason = r.editor.current.index.FindStaleReason(entry.Dependencies, r.store.dir)
			entry.Stale = entry.Reason != ""
		}
	}
}

// SetNotebook sets the notebook's absolute path. The existing results are stored there as stale,
// because they depend on the test files at the old path.
func (r *Runner) SetNotebook(path string) {
	r.notebook = path
	r.store = store{dir: filepath.Dir(path), notebook: path}
	for _, s := range r.suites {
		if !r.markStale(s.report, "the notebook's path changed") && s.report != nil {
			r.warnNotStored(r.store.saveUnlessSuperseded(s.report.storedResult))
		}
	}
}

// ListResultsOf is ListResults for the cells in an editor, which may be unsaved. Validation does not
// modify a result, so it is fresh again after an edit is undone. The results have the IDs and the
// order of file, and those of other cells are omitted.
func (c *CellRun) ListResultsOf(ctx context.Context, file *notebook.Notebook) (results []Result, warning error) {
	c.commitAndPoll(ctx)
	c.SetEditorCells(file)
	cellIndex := c.editor.current.index
	byCellPosition := map[int]Result{}
	add := func(entry storedResult, isLive bool, findStaleReason func() string) {
		cell := cellIndex.FindTestedCell(entry.Dependencies)
		if cell == nil || byCellPosition[cell.Position].Tests != nil {
			return
		}
		// A cell with the same source is another cell, unless the notebook's IDs are not persistent.
		isOtherCell := cell.ID != "" && cell.ID != entry.CellID && validCellIDPattern().MatchString(entry.CellID)
		if isOtherCell && (isLive || c.readTestFileOf(cell.ID).source.Text != "" || c.readTestFileOf(entry.CellID).source.Text != "") {
			return
		}
		entry.CellID = cmp.Or(cell.ID, entry.CellID)
		if !entry.Stale {
			entry.Reason = findStaleReason()
			entry.Stale = entry.Reason != ""
		}
		byCellPosition[cell.Position] = entry.Result
	}
	for _, p := range c.listEditorReports() {
		add(p.storedResult, true, func() string { return c.editor.findStaleReason(p, c.tracker.Log()) })
	}
	entries, warning := c.store.load()
	for _, entry := range entries {
		add(entry, false, func() string { return cellIndex.FindStaleReason(entry.Dependencies, c.store.dir) })
	}
	for _, cell := range file.Cells {
		if result, found := byCellPosition[cell.Position]; found {
			results = append(results, result)
		}
	}
	return results, warning
}

// RenderCellBadge returns the badge that the output of the tested cell displays.
func (r *Result) RenderCellBadge() output.Bundle { return r.renderBadge("", badgeInCell) }

// findCurrentCell returns the cell of entry in the editor or else in the file, or nil.
func (r *Runner) findCurrentCell(entry storedResult) *notebook.Cell {
	if r.editor.current != nil {
		return r.editor.current.index.FindTestedCell(entry.Dependencies)
	}
	if saved := r.saved.readIndex(r.notebook); saved != nil {
		return saved.FindTestedCell(entry.Dependencies)
	}
	return nil
}
