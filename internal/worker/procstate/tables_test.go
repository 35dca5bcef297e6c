package procstate

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var setterPattern = regexp.MustCompile(`^(Set|Register|Publish|Seed|Add|Start|Handle|Ignore|Reset|Notify|Enable|Disable|Umask)($|[A-Z]|env|rlimit)`)

// settersWithoutState have the name of a setter, but change only an argument, a goroutine or a test binary.
var settersWithoutState = strings.Fields(`net/http.SetCookie os.StartProcess syscall.StartProcess syscall.SetNonblock
	syscall.SetLsfPromisc runtime.SetFinalizer runtime.AddCleanup runtime/debug.SetPanicOnFault runtime/pprof.SetGoroutineLabels
	runtime/trace.StartRegion testing.RegisterCover testing/cryptotest.SetGlobalRandom math/bits.Add unsafe.Add`)

// coveredSetters are those whose state a table holds.
var coveredSetters = strings.Fields(`archive/zip.RegisterCompressor archive/zip.RegisterDecompressor crypto.RegisterHash
	crypto/x509.SetFallbackRoots database/sql.Register encoding/gob.Register encoding/gob.RegisterName expvar.Publish flag.Set
	image.RegisterFormat log.SetFlags log.SetOutput log.SetPrefix log/slog.SetDefault log/slog.SetLogLoggerLevel math/rand.Seed
	mime.AddExtensionType net/http.Handle net/http.HandleFunc net/rpc.HandleHTTP net/rpc.Register net/rpc.RegisterName os.Setenv
	os/signal.Ignore os/signal.Notify os/signal.NotifyContext os/signal.Reset runtime.SetBlockProfileRate runtime.SetDefaultGOMAXPROCS
	runtime.SetMutexProfileFraction runtime/debug.SetCrashOutput runtime/debug.SetGCPercent runtime/debug.SetMaxStack
	runtime/debug.SetMaxThreads runtime/debug.SetMemoryLimit runtime/debug.SetTraceback runtime/pprof.StartCPUProfile
	runtime.SetCPUProfileRate runtime.SetCgoTraceback runtime.StartTrace runtime/trace.Start syscall.Setenv syscall.Setrlimit syscall.Umask`)

// TestEverySetterOfTheStandardLibraryIsClassified fails when a Go release adds a setter, which needs a table.
func TestEverySetterOfTheStandardLibraryIsClassified(t *testing.T) {
	output, err := exec.Command("go", "list", "-f", "{{.ImportPath}}\t{{.Dir}}{{range .GoFiles}}\t{{.}}{{end}}", "std").Output()
	require.NoError(t, err)
	var setters []string
	for line := range strings.Lines(string(output)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if strings.Contains(fields[0], "internal") || strings.HasPrefix(fields[0], "vendor/") || fields[0] == "sync/atomic" {
			continue
		}
		for _, name := range fields[2:] {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(fields[1], name), nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv == nil && setterPattern.MatchString(fn.Name.Name) {
					setters = append(setters, fields[0]+"."+fn.Name.Name)
				}
			}
		}
	}
	assert.Subset(t, setters, coveredSetters)
	classified := slices.Concat(settersWithoutState, coveredSetters)
	assert.Empty(t, slices.DeleteFunc(setters, func(name string) bool { return slices.Contains(classified, name) }))
}
