package testrunner

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/benchcompare"
	"gotestcell/internal/dataflow"
	"gotestcell/internal/engine/cover"
	"gotestcell/internal/history"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/sliceset"
)

// Runner holds the tests and results of one notebook. It is used by one goroutine at a time.
type Runner struct {
	// coverage is the result of TakeCoverage.
	coverage *cover.Summary

	// OnResult, if not nil, is called with each stored result, and again when that becomes stale. A result
	// without tests means that the cell's result was deleted.
	OnResult func(Result)
	// OnWarning, if not nil, also receives each warning that the runner prints.
	OnWarning func(string)
	// StartSecondWorker starts the session for a Selection whose code the notebook's worker cannot load.
	StartSecondWorker SecondWorkerHost
	// IsBatch is true if the cells run once, from top to bottom. What a later cell changes then has no
	// effect on the stored result of an earlier one, because a new run would repeat that result.
	IsBatch bool
	// RunsAllCells is true if that batch omits no cell.
	RunsAllCells bool

	session  *session.Session
	tracker  *dataflow.Tracker
	notebook string
	saved    savedNotebook
	editor   editorState
	store    store
	timeout  func() time.Duration

	// suites are the suites that have tests, in the order of their first run. byID has every cell with an id.
	suites []*suite
	byID   map[string]*suite
	// reports holds the fresh reports.
	reports map[*dataflow.Watch]*report
	// hasBadges is true for a cell ID if that cell's output may display a badge.
	hasBadges map[string]bool
	// benchmarkHeader is the goos, goarch and cpu header of benchmark output.
	benchmarkHeader string
	// benchmarkHistory has the latest results of %bench.
	benchmarkHistory benchcompare.History
	hasWarned        bool
	// runCount is the number of test functions that have run.
	runCount     int
	lateFailures []Result

	// deletedAt holds the cells that the front end has deleted. Their suites are only hidden, because a
	// front end also reports a deletion that was undone.
	deletedAt map[string]time.Time
	// second is nil unless a second worker is open.
	second *secondRun
	// keepsBadges is true while a cell runs without its output being cleared.
	keepsBadges bool
	hostState
}

// suite is the tests of a cell's last run.
type suite struct {
	execution *history.Execution
	cases     []Case
	// failure is the cell's error, which is reported as the cause of each of its tests.
	failure error
	report  *report
	// isTestcell is true if the cell ran in an isolated scope, so that its tests cannot run without it.
	isTestcell bool
}

// report is a result, and the badges that display it.
type report struct {
	storedResult
	watch  *dataflow.Watch
	badges []badge
	// isStored is true if this is its cell's result. The result of a partial run is only displayed.
	isStored bool
	// isQuiet is true if no notice announces that the result became stale.
	isQuiet bool
	// wasStale is true if the result was stale when its tests ended.
	wasStale bool
}

// badge is the display id in the output of the cell cellID.
type badge struct {
	id, cellID string
	view       badgeContext
}

// New returns the runner of a notebook in dir, whose file is path unless that is empty. timeout returns
// the timeout of one test.
func New(s *session.Session, tracker *dataflow.Tracker, dir, path string, timeout func() time.Duration) *Runner {
	// Jupyter also sends the session name of a console, and older servers send a path relative to their
	// root.
	if !strings.HasSuffix(path, ".ipynb") {
		path = ""
	} else if filepath.IsAbs(path) {
		dir = filepath.Dir(path)
	}
	dir, _ = filepath.Abs(dir)
	if path != "" {
		path = filepath.Join(dir, filepath.Base(path))
	}
	return &Runner{
		session: s, tracker: tracker, notebook: path, store: store{dir: dir, notebook: path}, timeout: timeout,
		deletedAt: map[string]time.Time{}, byID: map[string]*suite{}, reports: map[*dataflow.Watch]*report{}, hasBadges: map[string]bool{},
	}
}

// Notebook returns the path of the notebook's file, or "" if it is not known.
func (r *Runner) Notebook() string { return r.notebook }

// newReport returns the report of the completed batch b, and starts watching its dependencies.
func (r *Runner) newReport(run *history.Execution, b *batch, reads []history.Input) *report {
	p := &report{watch: r.tracker.Watch(run, b.executedDefs, reads)}
	if write := r.tracker.EndGuard(); write != "" {
		p.watch.Stop(write + " while its tests ran")
	}
	if index := slices.IndexFunc(b.tests, func(test Test) bool { return test.hasStoppedGoroutine }); index >= 0 {
		p.watch.Stop("a goroutine that could still fail " + b.tests[index].Name + " was stopped")
	}
	p.Result = Result{CellID: run.CellID, Label: run.Label(), RanAt: time.Now().UTC(), Stale: p.watch.Reason != "", Reason: p.watch.Reason}
	p.wasStale = p.Stale
	p.Race = b.Race || r.session.IsRaceEnabled()
	p.SetTests(b.tests)
	if !p.Stale {
		r.reports[p.watch] = p
	}
	return p
}

// storeReport makes p the result of s, and transfers the badges of the previous result to it.
func (r *Runner) storeReport(s *suite, p *report) {
	if old := s.report; old != nil {
		p.badges = old.badges
		old.badges = nil
		r.discardReport(old, "")
		r.updateBadges(p)
	}
	r.suites = sliceset.Add(r.suites, s)
	s.report = p
	p.isStored = true
	p.Dependencies = p.watch.Dependencies(r.store.dir)
	if cellIndex := r.saved.readIndex(r.notebook); cellIndex != nil {
		p.Dependencies.Order = cellIndex.OrderHashes(p.Dependencies.KnownCellHashes)
		p.Dependencies.Ambient.Tags = cellIndex.ListTags()
		if r.RunsAllCells {
			p.Dependencies.NotebookHash = cellIndex.HashNotebook()
		}
	}
	r.warnNotStored(r.store.save(p.storedResult))
	r.notifyResult(p.Result)
}

// EndBatch keeps the stored results fresh if a later cell has removed a file that an earlier one created.
func (r *Runner) EndBatch() {
	for _, s := range r.suites {
		if s.report == nil || !s.report.Stale || s.report.wasStale {
			continue
		}
		stored := s.report.storedResult
		stored.Stale = false // a batch run does not store that
		stored.Reason = ""
		stored.Dependencies.Files = r.tracker.AcceptRemovals(stored.Dependencies.Files, r.store.dir)
		if !slices.Equal(stored.Dependencies.Files, s.report.Dependencies.Files) {
			r.warnNotStored(r.store.save(stored))
		}
	}
}

// replaceTests changes the tests of the stored report p.
func (r *Runner) replaceTests(p *report, tests []Test) {
	p.SetTests(tests)
	r.warnNotStored(r.store.save(p.storedResult))
	r.updateBadges(p)
	r.notifyResult(p.Result)
}

// savedNotebook caches the index of the notebook file by its size and modification time.
type savedNotebook struct {
	info  fs.FileInfo
	index *dataflow.CellIndex
}

// readIndex returns nil if the file cannot be read.
func (s *savedNotebook) readIndex(path string) *dataflow.CellIndex {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	if s.info == nil || s.info.Size() != info.Size() || !s.info.ModTime().Equal(info.ModTime()) {
		s.info = info
		s.index = nil
		if file, err := notebook.Read(path); err == nil {
			s.index = dataflow.NewCellIndex(file)
		}
	}
	return s.index
}

// discardReport stops watching p, and replaces its badges with note.
func (r *Runner) discardReport(p *report, note string) {
	p.watch.Stop(note)
	delete(r.reports, p.watch)
	for _, b := range p.badges {
		r.redrawBadge(newNoticeBundle(b.id, note))
	}
	p.badges = nil
}

// deleteResult deletes the result of s.
func (r *Runner) deleteResult(s *suite, note string) {
	if s.report != nil {
		r.discardReport(s.report, note)
		r.store.remove(s.report.getStoreKey())
		r.notifyResult(Result{CellID: s.execution.CellID, Label: s.execution.Label(), Tests: []Test{}})
	}
	s.report = nil
}

func (r *Runner) removeSuite(s *suite) {
	r.suites = slices.DeleteFunc(r.suites, func(other *suite) bool { return other == s })
}

func (r *Runner) notifyResult(result Result) {
	if r.OnResult != nil {
		r.OnResult(result)
	}
}

func (r *Runner) showBadge(p *report, cellID string, view badgeContext) {
	b := badge{id: "testcell-" + rand.Text(), cellID: cellID, view: view}
	p.badges = append(p.badges, b)
	r.hasBadges[cellID] = true
	r.session.Sink().Display(p.renderBadge(b.id, view))
}

func (r *Runner) updateBadges(p *report) {
	for _, b := range p.badges {
		r.redrawBadge(p.renderBadge(b.id, b.view))
	}
}

// redrawBadge replaces an earlier badge. The current cell has its own output for a new or stale result.
func (r *Runner) redrawBadge(bundle output.Bundle) {
	bundle.IsRedrawOnly = true
	r.session.Sink().Update(bundle)
}

// removeBadgesIn removes the badges in the output of the cell cellID, which was cleared.
func (r *Runner) removeBadgesIn(cellID string) {
	if !r.hasBadges[cellID] {
		return
	}
	delete(r.hasBadges, cellID)
	inCell := func(b badge) bool { return b.cellID == cellID }
	for _, s := range r.suites {
		if s.report != nil {
			s.report.badges = slices.DeleteFunc(s.report.badges, inCell)
		}
	}
	for _, p := range r.reports {
		if !p.isStored {
			p.badges = slices.DeleteFunc(p.badges, inCell)
			if len(p.badges) == 0 {
				r.discardReport(p, "")
			}
		}
	}
}

// markStale marks p, which may be nil, and its badges as permanently stale. It reports whether p was a
// fresh, stored result.
func (r *Runner) markStale(p *report, reason string) bool {
	if p == nil {
		return false
	}
	p.watch.Stop(reason)
	return r.syncWithWatch(p) && p.isStored
}

// syncWithWatch makes p and its badges stale or fresh, as its watch is. It reports whether that changed p.
func (r *Runner) syncWithWatch(p *report) bool {
	if p.Stale == (p.watch.Reason != "") {
		return false
	}
	p.Reason = p.watch.Reason
	p.Stale = !p.Stale
	if p.Stale {
		delete(r.reports, p.watch)
	} else {
		r.reports[p.watch] = p
	}
	r.updateBadges(p)
	if p.isStored {
		r.notifyResult(p.Result)
	}
	if p.isStored && !r.IsBatch {
		r.warnNotStored(r.store.saveUnlessSuperseded(p.storedResult))
	}
	return true
}

// recordPartialFailure makes the result of s stale, also if an earlier session stored it, because
// some of its tests failed in p.
func (r *Runner) recordPartialFailure(s *suite, p *report) {
	const reason = "a later run of some of its tests failed"
	r.markStale(s.report, reason)
	r.warnNotStored(r.store.markStale(&p.Result, reason))
}

// pollWatches updates the reports whose watches have changed, and returns the stored ones that became stale.
func (r *Runner) pollWatches(checkModules bool) (invalidated []*report) {
	for _, failure := range r.tracker.TakeLateFailures() {
		r.failReport(failure)
	}
	for _, watch := range r.tracker.Poll(checkModules) {
		p := r.findReport(watch)
		if p != nil && !p.isStored { // only a suite keeps a stale report
			watch.Stop(watch.Reason)
		}
		if p != nil && r.syncWithWatch(p) && p.Stale && p.isStored && !p.isQuiet && !r.isDeleted(p.CellID) {
			invalidated = append(invalidated, p)
		}
	}
	slices.SortFunc(invalidated, func(a, b *report) int { return a.RanAt.Compare(b.RanAt) })
	return invalidated
}

// findReport returns the report of watch, or nil if that was discarded.
func (r *Runner) findReport(watch *dataflow.Watch) *report {
	if p := r.reports[watch]; p != nil {
		return p
	}
	if index := slices.IndexFunc(r.suites, func(s *suite) bool { return s.report != nil && s.report.watch == watch }); index >= 0 {
		return r.suites[index].report
	}
	return nil
}

// showStaleNotice names the newly stale cells, because a reloaded page ignores display updates.
func (r *Runner) showStaleNotice(invalidated []*report) {
	const maxNames = 5
	var lines []string
	for _, p := range invalidated[:min(len(invalidated), maxNames)] {
		lines = append(lines, fmt.Sprintf("%s · stale: %s", p.formatTitle(), p.Reason))
	}
	if omittedCount := len(invalidated) - maxNames; omittedCount > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, which %%tests lists", omittedCount))
	}
	if len(lines) > 0 {
		r.session.Sink().Display(newNoticeBundle("", strings.Join(lines, "; ")))
	}
}

// warnNotStored prints a warning for the first error from the store.
func (r *Runner) warnNotStored(err error) {
	if err != nil && !r.hasWarned {
		r.hasWarned = true
		r.warn(fmt.Sprintf("test results are not stored in %s: %v", r.store.getDirectory(), err))
	}
}

func (r *Runner) warn(message string) {
	r.session.Sink().Stream(output.Stderr, "Warning: "+message+"\n")
	if r.OnWarning != nil {
		r.OnWarning(message)
	}
}
