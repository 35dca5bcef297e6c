package goruntime

import (
	"net/http"
	"net/rpc"
	"os"
)

// These are the signatures of the unexported functions that the worker intercepts.
type (
	RegisterRoute   = func(mux *http.ServeMux, pattern string, handler http.Handler) error
	RegisterService = func(server *rpc.Server, receiver any, name string, usesName bool) error
	WaitForProcess  = func(*os.Process) (*os.ProcessState, error)
)
