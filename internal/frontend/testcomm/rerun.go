package testcomm

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/shell"
	"gotestcell/kernel"
)

const (
	// outputsInterval is the minimum time between two Outputs messages of a running cell.
	outputsInterval = 500 * time.Millisecond
	// maxStreamBytes limits the stream text of a cell, because each Outputs message repeats it.
	maxStreamBytes = 1 << 20
)

func (x *requestContext) runStaleCells(ctx context.Context) error {
	err := x.shell.RunStaleCells(ctx, x.sink)
	x.hasChanges = true
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return newError(UpstreamFailed, "a stale cell failed: %v", err)
	}
	return x.getState(ctx)
}

func (x *requestContext) setReactive(ctx context.Context) error {
	if x.Reactive == nil {
		return newError(BadRequest, "%s needs reactive, which is true or false", SetReactive)
	}
	x.shell.SetReactive(*x.Reactive)
	return x.getState(ctx)
}

// observeRerun is the shell.RerunObserver that sends a cell's new outputs to the editors that display it.
func (s *service) observeRerun(rerun shell.Rerun) (output.Sink, func(error)) {
	isRerunCell := func(cell *notebook.Cell) bool { return cell.ID == rerun.CellID }
	var comms []kernel.Comm
	for _, client := range s.subscribers {
		if client.isEditor && client.overlay != nil && slices.ContainsFunc(client.overlay.cells, isRerunCell) {
			comms = append(comms, client.comm)
		}
	}
	if s.editorSink == nil || len(comms) == 0 {
		return nil, nil
	}
	sink := &rerunSink{
		Sink: s.editorSink, comms: comms,
		recording: new(notebook.Recorder).Start(nil, rerun.Count),
		message:   Outputs{Header: Header{Type: OutputsType}, CellID: rerun.CellID, ExecutionCount: rerun.Count},
	}
	sink.sendOutputs()
	return sink, sink.finish
}

// rerunSink records the output of a cell that has no execute request, and sends snapshots of it. After
// the cell has ended, the output of its goroutines is sent to the request in progress.
type rerunSink struct {
	// Sink is that of the request in progress. It also serves prompts.
	output.Sink
	comms     []kernel.Comm
	recording *notebook.Recording

	mu          sync.Mutex
	message     Outputs // guarded by mu
	isScheduled bool    // guarded by mu
	streamBytes int     // guarded by mu
}

// record calls write with the sink for the current output, and schedules a snapshot.
func (s *rerunSink) record(write func(output.Sink)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.message.Done {
		write(s.Sink)
		return
	}
	write(s.recording)
	if !s.isScheduled {
		s.isScheduled = true
		time.AfterFunc(outputsInterval, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.isScheduled = false
			if !s.message.Done {
				s.sendOutputs()
			}
		})
	}
}

func (s *rerunSink) sendOutputs() {
	s.message.Outputs = s.recording.ListOutputs()
	for _, comm := range s.comms {
		_ = comm.Send(s.message) // publishState removes a closed comm
	}
}

func (s *rerunSink) finish(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure, isFailure := errors.AsType[*output.Error](err); isFailure {
		s.recording.Fail(failure)
	}
	s.message.Done = true
	s.sendOutputs()
}

func (s *rerunSink) Stream(name, text string) {
	s.record(func(sink output.Sink) {
		if s.streamBytes > maxStreamBytes && !s.message.Done {
			return
		}
		sink.Stream(name, text)
		s.streamBytes += len(text)
		if s.streamBytes > maxStreamBytes && !s.message.Done {
			sink.Stream(output.Stderr, "\nThe output after 1 MiB is omitted; run the cell itself to see it.\n")
		}
	})
}

func (s *rerunSink) Display(bundle output.Bundle) {
	s.record(func(sink output.Sink) { sink.Display(bundle) })
}

func (s *rerunSink) Result(bundle output.Bundle) {
	s.record(func(sink output.Sink) { sink.Result(bundle) })
}

func (s *rerunSink) Clear(wait bool) {
	s.record(func(sink output.Sink) {
		s.streamBytes = 0
		sink.Clear(wait)
	})
}

// Update is also sent to the request in progress, because the display may be in another cell.
func (s *rerunSink) Update(bundle output.Bundle) {
	s.record(func(output.Sink) { s.recording.Update(bundle) })
	s.Sink.Update(bundle)
}
