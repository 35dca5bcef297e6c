package debugger

import (
	"context"
	"fmt"
	"go/types"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/session"
	"gotestcell/internal/workerclient"
)

// Thread is a goroutine that is running notebook code. Its Frames are innermost first.
type Thread struct {
	ID     int
	Frames []Frame
}

// Frame is a call of a notebook function, or the statements of a cell.
type Frame struct {
	// ID is unique within a stop.
	ID int
	// Function is empty for the statements of a cell.
	Function string
	// Label is the cell's prompt, such as In[3].
	Label        string
	Syntax       *parse.File
	Line, Column int

	locals []local
}

// local is a variable in scope, and the worker's handle of its value.
type local struct {
	*types.Var
	handle int
}

// fetchThreads returns the threads of the stop of worker, starting with the one that caused it.
func fetchThreads(ctx context.Context, s *session.Session, worker *workerclient.Client) (threads []Thread, err error) {
	stacks, err := worker.ListStacks(ctx)
	if err != nil {
		return nil, err
	}
	if len(stacks) == 0 {
		return nil, ErrNotStopped
	}
	frameCount := 0
	for _, stack := range stacks {
		thread := Thread{ID: stack.GoroutineID}
		for _, shadow := range stack.Frames {
			function := s.LookupDebugFunction(shadow.Function)
			site := function.Sites[shadow.Site]
			frameCount++
			frame := Frame{
				ID: frameCount, Function: function.Name, Label: s.Demangle(function.Syntax.Name), Syntax: function.Syntax,
				Line: site.Line, Column: site.Column,
			}
			for _, index := range site.Visible {
				if handle := shadow.Variables[index]; handle != 0 {
					frame.locals = append(frame.locals, local{function.Variables[index], handle})
				}
			}
			thread.Frames = append(thread.Frames, frame)
		}
		threads = append(threads, thread)
	}
	return threads, nil
}

// ListThreads returns the threads of the current stop, starting with the one that caused it.
func (d *Debugger) ListThreads(ctx context.Context) (threads []Thread, err error) {
	current := d.getStop()
	if current == nil {
		return nil, ErrNotStopped
	}
	if current.threads == nil {
		current.threads, err = fetchThreads(ctx, d.session, current.worker)
	}
	return current.threads, err
}

func (d *Debugger) findFrame(ctx context.Context, frameID int) (*Frame, error) {
	threads, err := d.ListThreads(ctx)
	if err != nil {
		return nil, err
	}
	for _, thread := range threads {
		for i := range thread.Frames {
			if thread.Frames[i].ID == frameID {
				return &thread.Frames[i], nil
			}
		}
	}
	return nil, fmt.Errorf("the stop has no frame with the id %d", frameID)
}
