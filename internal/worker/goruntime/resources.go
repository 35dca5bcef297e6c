package goruntime

import (
	"io"
	"runtime"
	"unsafe"
)

// ResourceObserver receives what any code of the process opens, on the goroutine that opens it.
type ResourceObserver interface {
	// OpenDescriptor reports a file, socket or os.Root. owner points to the unexported struct that has its
	// descriptor, and finalizer is the method expression that closes owner.
	OpenDescriptor(owner, finalizer any)
	// CloseDescriptor reports that owner has no finalizer any more. It is also called on goroutines without a label.
	CloseDescriptor(owner any)
	// OpenSQLHandle reports a *sql.DB, *sql.Conn, *sql.Tx, *sql.Stmt or *sql.Rows.
	OpenSQLHandle(handle any)
	// OpenResponse reports the body of a response that an http.Transport has received.
	OpenResponse(body io.Closer)
	// RunSQL reports the text of a statement that package sql is about to run.
	RunSQL(query string)
}

// CleanupInterceptor takes part in the calls of runtime.AddCleanup and Cleanup.Stop.
type CleanupInterceptor interface {
	// AddCleanup must call register once, with callback or a wrapper of it, and return the result.
	AddCleanup(object unsafe.Pointer, callback func(), register func(callback func()) runtime.Cleanup) runtime.Cleanup
	// StopCleanup returns false if the runtime must stop the cleanup.
	StopCleanup(handle runtime.Cleanup) (isHandled bool)
}

// cleanupCall mirrors runtime.cleanupFn.
type cleanupCall struct {
	call func(fn, argument unsafe.Pointer)
	fn   unsafe.Pointer
	arg  unsafe.Pointer
}

// cleanupHandle mirrors runtime.Cleanup.
type cleanupHandle struct {
	id  uint64
	ptr uintptr
}
