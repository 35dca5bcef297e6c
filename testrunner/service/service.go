// Package service implements the operations that the command line, REST and MCP share: it runs the tests
// of notebook files, and reads and writes their test files. Only SetTests writes a test file.
//
// A run waits for the worker to be built and takes the notebook's lock. It then selects the cells:
// all of them, or the backward slice of one target cell. It executes those in order in a new
// session, and adds the tests of each to a Report.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/session"
	"gotestcell/internal/toolchain"
)

// Code is the error code that remote clients receive.
type Code string

// The codes.
const (
	CodeBusy             Code = "ENVIRONMENT_BUSY"
	CodeBadRequest       Code = "BAD_REQUEST"
	CodeNotebookNotFound Code = "NOTEBOOK_NOT_FOUND"
	CodeCellNotFound     Code = "CELL_NOT_FOUND"
	CodeUnreadable       Code = "NOTEBOOK_UNREADABLE"
	CodeNotGo            Code = "NOT_A_GO_NOTEBOOK"
	CodeOutsideRoot      Code = "OUTSIDE_FOLDER"
	CodeNoTests          Code = "NO_TESTS"
	CodeInternal         Code = "INTERNAL"
)

type codedError struct {
	error
	code Code
}

func (e codedError) Unwrap() error { return e.error }

// Errorf formats an error that carries code.
func Errorf(code Code, format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), code}
}

// GetErrorCode returns an error's code, or CodeInternal if it has none.
func GetErrorCode(err error) Code {
	codedErr, _ := errors.AsType[codedError](err)
	return cmp.Or(codedErr.code, CodeInternal)
}

// Service runs notebooks, each in a new session. It is safe for concurrent use.
type Service struct {
	options session.Options

	mu        sync.Mutex
	notebooks map[string]*runQueue
	builds    map[*toolchain.Toolchain]*workerBuild // those in progress
}

// New returns a service whose sessions use options, except for the directory. The caller must close it.
func New(options session.Options) *Service {
	return &Service{options: options, notebooks: map[string]*runQueue{}, builds: map[*toolchain.Toolchain]*workerBuild{}}
}

// workerBuild is one lookup or build of the worker. started is closed if the worker is not cached and has to be
// built.
type workerBuild struct {
	started, done chan struct{}
	cancel        context.CancelFunc
	err           error
}

type writerFunc func()

func (f writerFunc) Write(text []byte) (int, error) {
	f()
	return len(text), nil
}

// startBuild returns the build in progress, or starts one that is independent of the request's context.
func (s *Service) startBuild(tools *toolchain.Toolchain, progress io.Writer) *workerBuild {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.builds[tools] != nil {
		return s.builds[tools]
	}
	ctx, cancel := context.WithCancel(context.Background())
	b := &workerBuild{started: make(chan struct{}), done: make(chan struct{}), cancel: cancel}
	s.builds[tools] = b
	markStarted := writerFunc(sync.OnceFunc(func() { close(b.started) }))
	go func() {
		defer close(b.done)
		defer cancel()
		_, b.err = tools.EnsureWorker(ctx, io.MultiWriter(markStarted, progress))
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.builds, tools)
	}()
	return b
}

// Close cancels the builds of workers that are in progress. Runs are canceled by their own contexts.
func (s *Service) Close() {
	s.mu.Lock()
	builds := maps.Clone(s.builds)
	s.mu.Unlock()
	for _, b := range builds {
		b.cancel()
		<-b.done
	}
}

// Prepare builds the worker if it is not cached, and reports the build to progress.
func (s *Service) Prepare(ctx context.Context, progress io.Writer) error {
	return s.waitForWorker(ctx, s.options.Toolchain, progress, false)
}

func (s *Service) waitForWorker(ctx context.Context, tools *toolchain.Toolchain, progress io.Writer, noWait bool) error {
	b := s.startBuild(tools, progress)
	var buildStarted <-chan struct{}
	if noWait {
		buildStarted = b.started
	}
	select {
	case <-b.done:
		return b.err
	case <-buildStarted:
		return Errorf(CodeBusy, "the worker is being built; try again shortly")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// runQueue serializes the runs of one notebook, because they share its directory and its stored results.
type runQueue struct {
	semaphore chan struct{}
	// workspace belongs to the latest session of the run that holds the lock.
	workspace atomic.Pointer[toolchain.Workspace]
}

func (s *Service) getQueue(path string) *runQueue {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.notebooks[path] == nil {
		s.notebooks[path] = &runQueue{semaphore: make(chan struct{}, 1)}
	}
	return s.notebooks[path]
}

func (q *runQueue) acquireLock(ctx context.Context, noWait bool) error {
	const pollInterval = 20 * time.Millisecond
	for {
		if workspace := q.workspace.Load(); noWait && workspace != nil && workspace.IsPreparing() {
			return Errorf(CodeBusy, "the notebook's modules are being prepared; try again shortly")
		}
		select {
		case q.semaphore <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func (q *runQueue) releaseLock() {
	q.workspace.Store(nil)
	<-q.semaphore
}

// openRunner starts a session for the run that holds the lock.
func (q *runQueue) openRunner(file *notebook.Notebook, options session.Options) (*nbexec.Runner, error) {
	runner, err := nbexec.Open(file, options)
	if err == nil {
		q.workspace.Store(runner.Shell.Session.Workspace())
	}
	return runner, err
}
