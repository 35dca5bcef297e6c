package libmodel

import (
	"go/types"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

// Traits is a set of properties of a library function, apart from its effects on memory and files.
type Traits uint32

// Guarantees, which an unknown function lacks.
const (
	// Pure changes nothing but what is reachable from its arguments, and performs no I/O.
	Pure Traits = 1 << iota
	// NonBlocking returns in bounded time: it neither waits nor calls back into the notebook.
	NonBlocking
	// Synchronous never wakes a goroutine after it has returned.
	Synchronous
	// MustUseResult has no purpose but its result, so go vet reports a call that discards it.
	MustUseResult
	// ConstructsValue returns a new value that depends only on its arguments.
	ConstructsValue
	// IgnoresTypeIdentity never compares the type of an argument with another, so a structurally equal type can replace it.
	IgnoresTypeIdentity

	// Behavior that needs special handling.

	// StartsGoroutines may use its arguments on another goroutine after it has returned. Every
	// unknown non-standard function has this trait.
	StartsGoroutines
	// DetachesCallback runs a function argument on a goroutine or stack that the caller does not control.
	DetachesCallback
	// ObservesCaller can report the position or name of its direct caller.
	ObservesCaller
	// InspectsCallStack can also report the callers of its caller.
	InspectsCallStack
	// Intercepted is replaced in notebook code, because it would terminate the worker, ignore an
	// interrupt, or panic when its cell runs again.
	Intercepted
	// Exits terminates the process with the status in its first argument.
	Exits
	// LogsAndExits prints its arguments and terminates the process with status 1.
	LogsAndExits
	// CallsCodecMethods calls the methods of its arguments for which IsCodecMethod is true.
	CallsCodecMethods
	// ReturnsType returns a description of its argument's type, which includes the name.
	ReturnsType
	// OpensFile returns a handle, through which later calls perform the function's file access.
	OpensFile
	// CreatesPath creates the file or directory that its first argument names, and needs no earlier contents.
	CreatesPath
	// UsesNetwork, UsesDatabase and RunsCommand may have effects outside the process, other than on files.
	UsesNetwork
	UsesDatabase
	RunsCommand
)

// ExternalTraits are the traits whose effects no rollback reverts.
const ExternalTraits = UsesNetwork | UsesDatabase | RunsCommand

// Has reports whether t includes any of traits.
func (t Traits) Has(traits Traits) bool { return t&traits != 0 }

// FormatTraits returns the names of the traits in t, separated by commas.
func FormatTraits(t Traits) string {
	return formatBits(uint(t), "pure", "non-blocking", "synchronous", "must-use-result", "constructs-value",
		"ignores-type-identity", "starts-goroutines", "detaches-callback", "observes-caller", "inspects-call-stack", "intercepted", "exits",
		"logs-and-exits", "calls-codec-methods", "returns-type", "opens-file", "creates-path",
		"uses-network", "uses-database", "runs-command")
}

func formatBits(bits uint, names ...string) string {
	var set []string
	for index, name := range names {
		if bits&(1<<index) != 0 {
			set = append(set, name)
		}
	}
	return strings.Join(set, ",")
}

type traitRow struct {
	selector
	traits Traits
}

const testifyPackages = check.AssertPath + " " + check.RequirePath

// traitRows accumulate: a member has the traits of every row that matches it.
var traitRows = []traitRow{
	{selector{"bytes errors math math/bits path strconv strings unicode unicode/utf8", allMembers}, Pure},
	{selector{"time", "* *.* -Sleep"}, Pure},
	{selector{"fmt", "Sprint* Errorf"}, Pure},

	{selector{"cmp math math/bits math/cmplx math/rand math/rand/v2 runtime strconv sync/atomic unicode unicode/utf16 unicode/utf8", allMembers}, NonBlocking},
	{selector{"strings", "Builder.* HasPrefix HasSuffix"}, NonBlocking},
	{selector{"bytes", "Buffer.WriteByte Buffer.WriteRune Buffer.WriteString Buffer.Len"}, NonBlocking},
	{selector{"time", "Time.* Duration.*"}, NonBlocking},
	{selector{"encoding/binary", "littleEndian.* bigEndian.*"}, NonBlocking},
	{selector{"container/list", "*.*"}, NonBlocking},
	{selector{"testing", "B.Loop"}, NonBlocking}, // the compiler recognizes only an unwrapped call
	{selector{assertPackage, check.AssertName}, NonBlocking},

	{selector{"bufio bytes cmp errors fmt iter log maps math math/rand math/rand/v2 slices sort strconv strings sync sync/atomic unicode unicode/utf8", allMembers}, Synchronous},
	{selector{"os", "Exit Stderr Stdout File.WriteString"}, Synchronous},
	{selector{"syscall", "Exit"}, Synchronous},
	{selector{"time", "Duration Now Since Sleep"}, Synchronous},

	{selector{"fmt", "Sprint*"}, MustUseResult},
	{selector{"fmt", "Errorf"}, MustUseResult | ConstructsValue},
	{selector{"errors", "New"}, MustUseResult | ConstructsValue},
	{selector{"regexp", "MustCompile"}, MustUseResult | ConstructsValue},
	{selector{"strings", "NewReplacer"}, MustUseResult | ConstructsValue},
	{selector{"math/big", "NewInt"}, MustUseResult | ConstructsValue},

	{selector{"net net/http net/http/cgi net/http/fcgi net/http/httptest net/http/httputil net/rpc net/rpc/jsonrpc net/smtp database/sql", allMembers}, StartsGoroutines},
	{selector{"os/exec", "Cmd.Start"}, StartsGoroutines},
	{selector{"os/signal", "Notify*"}, StartsGoroutines},
	{selector{"iter", "Pull Pull2"}, StartsGoroutines},
	{selector{"*", "Go TryGo AfterFunc *.Go *.TryGo *.AfterFunc"}, StartsGoroutines | DetachesCallback},
	{selector{"runtime", "SetFinalizer AddCleanup"}, StartsGoroutines | DetachesCallback},
	{selector{"testing", "*.Run B.RunParallel *.Cleanup F.Fuzz"}, DetachesCallback},
	{selector{"testing/synctest", "Test"}, DetachesCallback},
	{selector{testifyPackages, "Eventually* Never* Assertions.Eventually* Assertions.Never*"}, StartsGoroutines | DetachesCallback},

	{selector{"log log/slog runtime runtime/debug runtime/pprof testing", allMembers}, ObservesCaller},
	{selector{"runtime", "Caller Callers Stack"}, InspectsCallStack},
	{selector{"runtime/debug", "Stack PrintStack"}, InspectsCallStack},
	{selector{"log", "Output Logger.Output"}, InspectsCallStack},

	{selector{"os syscall", "Exit"}, Intercepted | Exits},
	{selector{"log", "Fatal* Logger.Fatal*"}, Intercepted | LogsAndExits},
	{selector{"time", "Sleep"}, Intercepted},
	{selector{"runtime", "SetFinalizer"}, Intercepted},
	{selector{"syscall", "Close Mmap Munmap " + symbol.SyscallOpeners}, Intercepted},
	{selector{"golang.org/x/sys/unix", "Close Mmap Munmap " + symbol.UnixOpeners}, Intercepted},
	{selector{"net/http", "Handle HandleFunc ServeMux.Handle ServeMux.HandleFunc"}, Intercepted},
	{selector{"expvar", "Publish NewInt NewFloat NewMap NewString"}, Intercepted},
	{selector{"encoding/gob", "Register RegisterName"}, Intercepted},
	{selector{"database/sql", "Register"}, Intercepted},
	{selector{"archive/zip", "RegisterCompressor RegisterDecompressor"}, Intercepted},
	{selector{"runtime/pprof", "NewProfile Do SetGoroutineLabels"}, Intercepted},

	{selector{"fmt log log/slog testing encoding/asn1 encoding/binary encoding/gob encoding/json encoding/json/v2 encoding/xml " + check.DisplayPath, allMembers}, CallsCodecMethods},
	{selector{"fmt encoding/json " + check.DisplayPath, allMembers}, IgnoresTypeIdentity},
	{selector{"reflect", "TypeOf"}, ReturnsType},
	{selector{"os", "Open* Create* DirFS Pipe Root.Open* Root.Create"}, OpensFile},
	{selector{"os", "WriteFile Create Mkdir MkdirAll"}, CreatesPath},
	{selector{"io/ioutil", "TempFile"}, OpensFile},

	{selector{"net", "Dial* Listen* Dialer.* ListenConfig.Listen* *.Write* *.ReadFrom"}, UsesNetwork},
	{selector{"net/http", "Get Head Post* ListenAndServe* Serve ServeTLS Client.* *.RoundTrip Server.ListenAndServe* Server.Serve*"}, UsesNetwork},
	{selector{"crypto/tls", "Dial* Listen Dialer.* Conn.Write"}, UsesNetwork},
	{selector{"net/rpc net/rpc/jsonrpc", "Dial*"}, UsesNetwork},
	{selector{"net/rpc", "Client.*"}, UsesNetwork},
	{selector{"net/smtp", "Dial SendMail Client.*"}, UsesNetwork},
	{selector{"database/sql", "*.Exec* *.Query* Tx.Commit Conn.Raw"}, UsesDatabase},
	{selector{"os/exec", "Cmd.Run Cmd.Start Cmd.*Output"}, RunsCommand},
	{selector{"os", "StartProcess Process.Kill Process.Signal"}, RunsCommand},
}

// LookupTraits returns the traits of any object of a library. Those of a type or variable are the
// guarantees that hold for every use of it.
func LookupTraits(object types.Object) Traits {
	if fn, ok := object.(*types.Func); ok {
		return Lookup(fn).Traits
	}
	if !IsLibrary(object) {
		return 0
	}
	return collectTraits(identifyMember(object))
}

func collectTraits(key member) Traits {
	var traits Traits
	for _, row := range traitRows {
		if row.matches(key) {
			traits |= row.traits
		}
	}
	return traits
}
