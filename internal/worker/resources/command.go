package resources

import (
	"io"
	"os/exec"
	"reflect"
	"time"
	"unsafe"
)

// commandPipes are the pipes between an exec.Cmd and its process. The goroutines that copy them would
// write the notebook's buffers after a rollback. The process itself keeps running.
type commandPipes struct{ command *exec.Cmd }

func (commandPipes) ListenAddress() string { return "" }

func (p commandPipes) IsReachable(reachable *Reachable) bool {
	return reachable.ContainsAddress(unsafe.Pointer(p.command))
}

//go:norace
func (p commandPipes) isOpen() bool { return p.command.ProcessState == nil && p.command.Err == nil }

// close returns when the copying goroutines have sent their result, or Cmd.Wait has received it.
//
//go:norace
func (p commandPipes) close() {
	fields := reflect.ValueOf(p.command).Elem()
	for _, pipe := range *(*[]io.Closer)(fields.FieldByName("parentIOPipes").Addr().UnsafePointer()) {
		_ = pipe.Close() // it may be closed already
	}
	result := (*<-chan error)(fields.FieldByName("goroutineErr").Addr().UnsafePointer())
	for deadline := time.Now().Add(closeTimeout); *result != nil && len(*result) == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}
