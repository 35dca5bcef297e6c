package toolchain

import (
	"context"
	"io"
	"path/filepath"
)

// UsePreviousGo avoids the wait for a rebuild after an upgrade of Go. If the library for the current release
// is missing and the installed one is of another release, t uses that until FinishUpgrade, and builds the
// missing one in the background. A library has its own compiler, so only importing a module is then impossible.
func (t *Toolchain) UsePreviousGo(ctx context.Context) {
	next := t.library()
	recorded := t.installation.recordedTools
	previous := &library{
		dir: filepath.Join(t.installation.dir, "libraries", recorded.Library), name: recorded.Library,
		tools: next.tools, installation: t.installation, cache: t.cache,
	}
	previous.tools.Version = recorded.Version
	previous.tools.stamp = "outdated" // the go command of GOROOT cannot build for it
	canCompile := exists(previous.getCopiedTools().getToolPath("compile"))
	if next.isBuilt() || next.tools.Version == recorded.Version || !previous.isBuilt() || !canCompile {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current = previous
	t.next = next
	go func() { _, _ = next.ensureWorker(ctx, nil) }() // FinishUpgrade reports the error
}

// GetPendingUpgrade returns the release of Go that FinishUpgrade switches to, or "" if there is none.
func (t *Toolchain) GetPendingUpgrade() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next == nil {
		return ""
	}
	return t.next.tools.Version
}

// FinishUpgrade builds the worker for the current release of Go, which later workers then use.
func (t *Toolchain) FinishUpgrade(ctx context.Context, progress io.Writer) error {
	t.mu.Lock()
	next := t.next
	t.mu.Unlock()
	if next != nil {
		if _, err := next.ensureWorker(ctx, progress); err != nil {
			return err
		}
		t.mu.Lock()
		t.next = nil
		t.mu.Unlock()
	}
	_, err := t.EnsureWorker(ctx, progress)
	return err
}
