package goruntime

import (
	"database/sql"
	"flag"
	"fmt"
	"log"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"net/rpc"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// privateField is an unexported field: its selector path from the struct owner, and its type as
// reflect formats it.
type privateField struct {
	owner    reflect.Type
	path     string
	typeName string
}

// checkLibraryFields verifies the fields that the worker and its packages procstate and resources
// access by reflection.
func checkLibraryFields() error {
	mux := reflect.TypeFor[http.ServeMux]()
	return verifyFields([]privateField{
		{reflect.TypeFor[runtime.Frame](), "startLine", "int"},
		{reflect.TypeFor[log.Logger](), "out", "io.Writer"},
		{reflect.TypeFor[log.Logger](), "outMu", "sync.Mutex"},
		{reflect.TypeFor[log.Logger](), "isDiscard", "atomic.Bool"},
		{reflect.TypeFor[flag.FlagSet](), "formal", "map[string]*flag.Flag"},
		{reflect.TypeFor[flag.FlagSet](), "actual", "map[string]*flag.Flag"},
		{mux, "mu", "sync.RWMutex"},
		{mux, "index", "http.routingIndex"},
		{mux, "tree.handler", "http.Handler"},
		{mux, "tree.pattern.str", "string"},
		{mux, "tree.multiChild", "*http.routingNode"},
		{mux, "tree.emptyChild", "*http.routingNode"},
		{mux, "tree.children.s.value", "*http.routingNode"},
		{mux, "tree.children.m", "map[string]*http.routingNode"},
		{reflect.TypeFor[rpc.Server](), "serviceMap", "sync.Map"},
		{reflect.TypeFor[sync.Cond](), "notify", "sync.notifyList"},
		{reflect.TypeFor[rand.Rand](), "src", "rand.Source"},
		{reflect.TypeFor[os.File](), "pfd.Sysfd", getDescriptorTypeName()},
		{reflect.TypeFor[os.File](), "pfd.fdmu.state", "uint64"},
		{reflect.TypeFor[atomic.Pointer[int]](), "v", "unsafe.Pointer"},
		{reflect.TypeFor[httptest.Server](), "closed", "bool"},
		{reflect.TypeFor[exec.Cmd](), "parentIOPipes", "[]io.Closer"},
		{reflect.TypeFor[exec.Cmd](), "goroutineErr", "<-chan error"},
		{reflect.TypeFor[sql.Row](), "rows", "*sql.Rows"},
		{reflect.TypeFor[sql.Rows](), "closed", "bool"},
		{reflect.TypeFor[sql.Stmt](), "closed", "bool"},
		{reflect.TypeFor[sql.DB](), "closed", "bool"},
		{reflect.TypeFor[sql.Tx](), "done", "atomic.Bool"},
		{reflect.TypeFor[sql.Conn](), "done", "atomic.Bool"},
	})
}

func getDescriptorTypeName() string {
	if runtime.GOOS == "windows" {
		return "syscall.Handle"
	}
	return "int"
}

// verifyFields returns an error that names the first of fields that is missing or has another type.
func verifyFields(fields []privateField) error {
	for _, field := range fields {
		if err := field.verify(); err != nil {
			return err
		}
	}
	return nil
}

func (f privateField) verify() error {
	actual := f.owner
	for name := range strings.SplitSeq(f.path, ".") {
		if actual.Kind() == reflect.Pointer || actual.Kind() == reflect.Slice {
			actual = actual.Elem()
		}
		field, found := actual.FieldByName(name)
		if !found {
			return fmt.Errorf("field %v.%s does not exist in %s", f.owner, f.path, runtime.Version())
		}
		actual = field.Type
	}
	if actual.String() != f.typeName {
		return fmt.Errorf("field %v.%s has type %v in %s, expected %s", f.owner, f.path, actual, runtime.Version(), f.typeName)
	}
	return nil
}
