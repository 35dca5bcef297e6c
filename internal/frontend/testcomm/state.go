package testcomm

import (
	"context"
	"reflect"
	"slices"
	"time"

	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/kernel"
	"gotestcell/testrunner"
)

// subscriber is a comm that sent GetState, and therefore receives each new state.
type subscriber struct {
	comm     kernel.Comm
	path     string
	overlay  *overlay
	isEditor bool
	// lastSent is the last state sent. sources maps a cell ID to the source that it was validated against.
	lastSent   State
	sources    map[string]string
	computedAt time.Time
}

// maxSubscribers limits the number of comms that reloaded pages leave open.
const maxSubscribers = 16

func (x *requestContext) findSubscriber() *subscriber {
	if index := slices.IndexFunc(x.subscribers, func(client *subscriber) bool { return client.comm.ID() == x.comm.ID() }); index >= 0 {
		return x.subscribers[index]
	}
	return nil
}

func (x *requestContext) getState(ctx context.Context) error {
	client := &subscriber{comm: x.comm, path: x.shell.NotebookPath(), overlay: x.overlay, isEditor: x.IsEditor}
	state, err := x.computeState(ctx, x.sink, client)
	if err != nil {
		return err
	}
	old := x.findSubscriber()
	x.subscribers = append(slices.DeleteFunc(x.subscribers, func(other *subscriber) bool { return other == old }), client)
	if len(x.subscribers) > maxSubscribers {
		x.subscribers[0].comm.Close()
		x.subscribers = x.subscribers[1:]
	}
	client.lastSent = state
	state.RequestID = x.RequestID
	return x.comm.Send(state)
}

func (s *service) computeState(ctx context.Context, sink output.Sink, client *subscriber) (State, error) {
	state := State{Header: Header{Type: StateType}, Results: []testrunner.Result{}, TestFiles: []string{}}
	file, err := s.mergeCells(client.overlay)
	if err != nil {
		return state, err
	}
	client.sources = map[string]string{}
	client.computedAt = time.Now()
	hasNoTests := map[string]bool{}
	for _, cell := range file.Cells {
		client.sources[cell.ID] = cell.Source
		if s.hasTestFile(cell) {
			state.TestFiles = append(state.TestFiles, cell.ID)
		} else if cell.ID != "" && !s.hasOwnTests(cell) {
			hasNoTests[cell.ID] = true
		}
	}
	results, warning := s.shell.ListEditorTestResults(context.WithoutCancel(ctx), sink, file)
	if warning != nil {
		state.Warning = warning.Error()
	}
	for _, result := range results {
		if !result.Stale || !hasNoTests[result.CellID] { // else its tests were removed
			state.Results = append(state.Results, result)
		}
	}
	if client.isEditor {
		state.Editor = s.computeEditorState(state)
	}
	return state, nil
}

func (s *service) computeEditorState(state State) *EditorState {
	path := s.shell.NotebookPath()
	editor := &EditorState{
		StaleCells: map[string]string{}, Badges: map[string]map[string]any{}, TestSources: map[string]string{}, Counts: map[string][]int{},
		IsReactive: s.shell.IsReactive(), IsRemote: !fileExists(path),
	}
	for _, cell := range s.shell.ListStaleNotebookCells() {
		editor.StaleCells[cell.CellID] = cell.Reason
	}
	for _, result := range state.Results {
		editor.Badges[result.CellID] = result.RenderCellBadge().Data
	}
	for _, id := range state.TestFiles {
		editor.TestSources[id], _ = testrunner.ReadTestFile(path, id) // GetTests reports the error
	}
	log := s.shell.Tracker().Log()
	for _, execution := range log.Executions() {
		editor.Counts[execution.CellID] = append(editor.Counts[execution.CellID], execution.Count)
	}
	for _, id := range log.CellIDs() {
		if last := log.LastOfCell(id); last != nil && !slices.Contains(editor.Counts[id], last.Count) {
			editor.Counts[id] = append(editor.Counts[id], last.Count)
		}
	}
	return editor
}

// hasOwnTests reports whether cell declares tests or is a testcell, which is itself a test.
func (s *service) hasOwnTests(cell *notebook.Cell) bool {
	return len(testrunner.ScanCases(cell.Source)) > 0 || s.shell.GetTestcellOptions(cell.Source) != nil
}

// hasTestFile is also true for an unreadable file, whose error a test run reports.
func (s *service) hasTestFile(cell *notebook.Cell) bool {
	if s.shell.NotebookPath() == "" || cell.ID == "" {
		return false
	}
	source, err := testrunner.ReadTestFile(s.shell.NotebookPath(), cell.ID)
	return source != "" || err != nil
}

// publishState sends each subscriber its state, if that differs from the last one sent.
func (s *service) publishState(ctx context.Context, sink output.Sink) {
	s.subscribers = slices.DeleteFunc(s.subscribers, func(client *subscriber) (isClosed bool) {
		if (client.path != s.shell.NotebookPath() && fileExists(client.path)) || !s.mayHaveNewState(client) {
			return false
		}
		state, err := s.computeState(ctx, sink, client)
		if err != nil || reflect.DeepEqual(state, client.lastSent) { // the file may be partially written
			return false
		}
		client.lastSent = state
		return client.comm.Send(state) != nil
	})
	s.hasChanges = false
}

// mayHaveNewState avoids validating every result after most cells. The shell reports changes to its
// own results, but does not watch those that other sessions stored.
func (s *service) mayHaveNewState(client *subscriber) bool {
	last := s.shell.Tracker().Log().Last()
	return s.hasChanges || (last != nil && last.CellID != "" && last.EndedAt.After(client.computedAt) && last.Code != client.sources[last.CellID]) ||
		slices.ContainsFunc(client.lastSent.Results, func(r testrunner.Result) bool { return !r.Stale && !r.RanAt.Equal(s.ranAt[r.CellID]) })
}
