package workerclient

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"gotestcell/internal/output"
	"gotestcell/internal/procgroup"
	"gotestcell/internal/wire"
)

// process is a running worker and its pipes.
type process struct {
	conn    *wire.Conn
	command *exec.Cmd
	tree    procgroup.ProcessTree
	stderr  crashFilter

	// exited is closed after the worker has exited. crash is written before that.
	exited chan struct{}
	crash  Crash

	mu     sync.Mutex
	groups []int // the process groups to kill at exit; guarded by mu
}

// startProcess starts command, and forwards its output to stream. It calls registerHandlers before
// it reads the first message.
func startProcess(command Command, stream func(name, text string), registerHandlers func(*wire.Conn)) (*process, error) {
	var parentEnds, childEnds [4]*os.File // requests, replies, stdout, stderr
	defer func() { closeAll(childEnds[:]) }()
	for i := range parentEnds {
		var err error
		if parentEnds[i], childEnds[i], err = os.Pipe(); err != nil {
			closeAll(parentEnds[:])
			return nil, err
		}
	}
	parentEnds[0], childEnds[0] = childEnds[0], parentEnds[0] // the kernel writes requests
	p := &process{conn: wire.NewConn(parentEnds[1], parentEnds[0]), command: exec.Command(command.Path), exited: make(chan struct{})}
	p.command.Dir = command.Dir
	p.command.Stdout = childEnds[2]
	p.command.Stderr = childEnds[3]
	p.command.Env = append(p.command.Environ(), command.Env...)
	secret := rand.Text()
	p.command.Args = append(p.command.Args, inheritFile(p.command, childEnds[0]), inheritFile(p.command, childEnds[1]), secret)
	if err := p.start(); err != nil {
		closeAll(parentEnds[:])
		return nil, err
	}
	p.stderr.emit = func(text string) { stream(output.Stderr, text) }
	forwarders := []*streamForwarder{
		startForwarder(parentEnds[2], wire.NewMarker(secret), func(text string) { stream(output.Stdout, text) }),
		startForwarder(parentEnds[3], wire.NewMarker(secret), p.stderr.write),
	}
	p.conn.AfterReceive = func() {
		for _, forwarder := range forwarders {
			forwarder.waitForMarker()
		}
		p.stderr.release()
	}
	p.conn.Handle(wire.SetProcessGroups, p.setGroups)
	registerHandlers(p.conn)
	go p.serve(forwarders, parentEnds[:])
	return p, nil
}

func (p *process) start() (err error) {
	if p.tree, err = procgroup.NewProcessTree(p.command); err != nil {
		return err
	}
	if err := p.command.Start(); err != nil {
		p.tree.Kill()
		return err
	}
	_, err = p.setGroups(context.Background(), nil)
	return err
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (p *process) setGroups(_ context.Context, groups []int) (wire.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups = append(groups, p.command.Process.Pid)
	p.tree.SetGroups(p.groups)
	return wire.None{}, nil
}

// drainTimeout bounds the wait for EOF on the streams, which a surviving child process may hold open.
const drainTimeout = 200 * time.Millisecond

// serve dispatches messages until the worker disconnects, and then kills its descendants and records
// the cause of the exit.
func (p *process) serve(forwarders []*streamForwarder, files []*os.File) {
	p.conn.Serve()
	p.mu.Lock()
	for _, id := range p.groups {
		procgroup.Kill(id)
	}
	p.tree.Kill()
	p.mu.Unlock()
	_ = p.command.Wait() // ProcessState has the exit status
	for _, forwarder := range forwarders {
		forwarder.waitForEOF(drainTimeout)
	}
	closeAll(files)
	p.crash.Cause, p.crash.Frames = p.stderr.parseReport()
	if p.crash.Cause == "" {
		p.crash.Cause = strings.Replace(p.command.ProcessState.String(), "signal: killed", "it was killed, perhaps for lack of memory", 1)
	}
	close(p.exited)
}

// kill terminates the worker and its descendants, and waits for the exit.
func (p *process) kill() {
	if !isClosed(p.exited) {
		procgroup.Kill(p.command.Process.Pid)
	}
	<-p.exited
}
