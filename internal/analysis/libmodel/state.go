package libmodel

import (
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/graph"
)

// State identifies process-wide memory that a library owns. It is the import path of a package, for
// all of that package's variables, or one of the constants below.
type State string

// The state of package os is split into independent parts.
const (
	Environment      State = "os.Environ"
	WorkingDirectory State = "os.Getwd"
	Args             State = "os.Args"
	// Stdin covers the variable and its read offset.
	Stdin State = "os.Stdin"
	// Stdout and Stderr cover only the variables: printing does not write them.
	Stdout State = "os.Stdout"
	Stderr State = "os.Stderr"
)

// ServerHandlers holds the handlers of the process's HTTP servers. It occurs only in the result of ListValueHolders.
const ServerHandlers State = "net/http.Server"

// MayReachServer reports whether code that accesses states can accept or open a network connection.
func MayReachServer(states []State) bool {
	return slices.Contains(states, "net/http") || slices.Contains(states, "net")
}

// IsNetwork reports whether s belongs to package net or to a package below it.
func (s State) IsNetwork() bool { return strings.HasPrefix(string(s), "net") }

// ListValueHolders returns the standard states whose stored values code can use if it accesses states. A
// request can reach a server, which logs its errors and may serve the variables and services of other packages.
func ListValueHolders(states []State) []State {
	holders := slices.DeleteFunc(slices.Clone(states), func(state State) bool { return !state.IsStandard() })
	if MayReachServer(states) {
		holders = append(holders, ServerHandlers, "net/http", "log", "expvar", "net/rpc")
	}
	slices.Sort(holders)
	return slices.Compact(holders)
}

// setterNames selects the functions that configure the process, among those of the standard library that have
// no effectRow. restorableSetters selects those of them whose state a rollback restores, or that have none.
var (
	setterNames       = selector{"*", "Set* Register* Start* Enable* Disable* Def* Chroot Unshare Dup2 Dup3 Cleanup.Stop -Default*"}
	restorableSetters = newSet(
		selector{"archive/zip", "Register*ompressor"},
		selector{"crypto", "RegisterHash"},
		selector{"database/sql", "Register"},
		selector{"encoding/gob net/rpc", "Register RegisterName"},
		selector{"image", "RegisterFormat"},
		selector{"crypto/x509", "SetFallbackRoots"},
		selector{"os syscall", "StartProcess"},
		selector{"runtime", "SetBlockProfileRate SetCPUProfileRate SetCgoTraceback SetDefaultGOMAXPROCS SetFinalizer SetMutexProfileFraction StartTrace"},
		selector{"runtime/debug", "SetCrashOutput SetGCPercent SetMaxStack SetMaxThreads SetMemoryLimit SetPanicOnFault SetTraceback"},
		selector{"runtime/pprof", "SetGoroutineLabels StartCPUProfile"},
		selector{"runtime/trace", "Start StartRegion"},
		selector{"syscall", "Setegid Seteuid SetNonblock Setrlimit Setsockopt* Setxattr"},
		selector{"testing/cryptotest", "SetGlobalRandom"},
	)
)

// listIrreversibleState returns a state that represents the call of key, which has no effectRow, if that is a
// setter of the standard library that no rollback reverts.
func listIrreversibleState(key member) []State {
	isRestorable := restorableSetters.matches(key)
	if !IsStandard(key.path) || !setterNames.matches(key) || isRestorable {
		return nil
	}
	return []State{State(key.path + "." + key.name + "()")}
}

// IsIrreversible reports whether s represents a call that no rollback reverts.
func (s State) IsIrreversible() bool { return strings.HasSuffix(string(s), "()") }

// DescribeIrreversible returns the predicate of a sentence about s, for which IsIrreversible is true.
func (s State) DescribeIrreversible() string {
	return "changes a setting of the process"
}

// settingMembers are the package-level names through which code can set the default loggers, flags and mux.
var settingMembers = newSet(
	selector{"log", "Set* Default"},
	selector{"log/slog", "Set*"},
	selector{"flag", "* -NewFlagSet -FlagSet -Flag -Value -Getter -*Error* -ErrHelp -Arg* -NArg -NFlag -Parsed"},
	selector{"net/http", "Handle HandleFunc DefaultServeMux"},
)

// HasSettings reports whether FindSetting can succeed for the package with import path.
func HasSettings(path string) bool {
	return slices.ContainsFunc(settingMembers.selectors, func(s selector) bool { return s.packages == path })
}

// FindSetting returns the state of the default loggers, flags or mux, if code can set it through the
// package-level name of the package with import path.
func FindSetting(path, name string) (state State, found bool) {
	return listPackageState(path)[0], settingMembers.matches(member{path, name})
}

// IsStandard reports whether s belongs to a standard package.
func (s State) IsStandard() bool {
	importPath, _, _ := strings.Cut(string(s), ".") // as in os.Args
	return IsStandard(string(s)) || s.IsIrreversible() || (!strings.Contains(string(s), "/") && IsStandard(importPath))
}

// FormatStates converts states to strings.
func FormatStates(states []State) (names []string) {
	for _, state := range states {
		names = append(names, string(state))
	}
	return names
}

var processState = []State{Environment, WorkingDirectory, Args, Stdin, Stdout, Stderr}

// listPackageState returns the state that the package with import path owns.
func listPackageState(path string) []State {
	switch path {
	case "os":
		return processState
	case "syscall": // its own state is the umask and the resource limits
		return slices.Concat(processState, []State{"syscall"})
	case "log/slog": // slog.SetDefault redirects package log, and the default handler writes to it
		return []State{"log"}
	}
	return []State{State(path)}
}

// ReachableState returns the state that code of the non-standard package with import path can access:
// that of each non-standard package in its import closure, and of the standard packages that those
// import directly. listImports returns the direct imports of a package.
func ReachableState(path string, listImports func(path string) []string) []State {
	closure := graph.Reach([]string{path}, func(path string) []string {
		if IsStandard(path) {
			return nil
		}
		return listImports(path)
	})
	var states []State
	for _, path := range closure {
		if !containsField(statelessPackages, path) {
			states = append(states, listPackageState(path)...)
		}
	}
	slices.Sort(states)
	return slices.Compact(states)
}

// Var is the model of a package-level variable of a library.
type Var struct {
	// State is what reading or assigning the variable accesses.
	State State
	// IsLeaf is true if the variable's referent is immutable or outside the process, so that only an
	// assignment changes State.
	IsLeaf bool
}

// leafVars are the leaf variables whose type is not error.
var leafVars = newSet(
	selector{"os", "Stdin Stdout Stderr Interrupt Kill"},
	selector{"io", "Discard"},
	selector{"time", "Local UTC"},
	selector{"crypto/rand", "Reader"},
	selector{"encoding/base32 encoding/base64", "*Encoding"},
	selector{"image/color", "*Model"},
	selector{"net/http", "NoBody"},
	selector{"unicode", "*"},
)

// LookupVar returns the model of a package-level variable of a library.
func LookupVar(variable *types.Var) Var {
	key := identifyMember(variable)
	model := Var{State: listPackageState(key.path)[0]}
	if key.path == "os" || key.path == "syscall" {
		model.State = State(key.path + "." + key.name)
	}
	model.IsLeaf = IsErrorType(variable.Type()) || leafVars.matches(key)
	return model
}

// IsErrorType reports whether typ is the predeclared type error.
func IsErrorType(typ types.Type) bool {
	return typ != nil && types.Identical(typ, types.Universe.Lookup("error").Type())
}

// IsStandard reports whether path is the import path of a public standard package. The form of a path
// cannot decide that, because a local module's path needs no dot.
func IsStandard(path string) bool {
	_, found := slices.BinarySearch(standardPaths, path)
	return found
}

var standardPaths = slices.Sorted(strings.FieldsSeq(statelessPackages + " " + statefulPackages))

// statelessPackages are the standard packages whose behavior no exported function reconfigures.
const statelessPackages = `archive/tar bufio bytes cmp compress/bzip2 compress/flate compress/gzip compress/lzw
	compress/zlib container/heap container/list container/ring context crypto/aes crypto/cipher crypto/des crypto/dsa
	crypto/ecdh crypto/ecdsa crypto/ed25519 crypto/elliptic crypto/fips140 crypto/hkdf crypto/hmac crypto/hpke crypto/md5
	crypto/mldsa crypto/mlkem crypto/mlkem/mlkemtest crypto/pbkdf2 crypto/rc4 crypto/rsa crypto/sha1 crypto/sha256
	crypto/sha3 crypto/sha512 crypto/subtle crypto/x509/pkix database/sql/driver embed encoding encoding/ascii85
	encoding/asn1 encoding/base32 encoding/base64 encoding/binary encoding/csv encoding/hex encoding/json
	encoding/json/jsontext encoding/json/v2 encoding/pem encoding/xml errors fmt go/ast go/build/constraint go/constant
	go/doc go/doc/comment go/format go/parser go/printer go/scanner go/token go/version hash hash/adler32 hash/crc32
	hash/crc64 hash/fnv hash/maphash html html/template image/color image/color/palette image/draw image/gif image/jpeg
	image/png index/suffixarray io io/fs io/ioutil iter maps math math/big math/bits math/cmplx math/rand/v2
	mime/multipart mime/quotedprintable net/mail net/netip net/textproto net/url path path/filepath reflect regexp
	regexp/syntax slices sort strconv strings structs sync sync/atomic testing/fstest testing/iotest text/scanner
	text/tabwriter text/template text/template/parse unicode unicode/utf16 unicode/utf8 unique unsafe uuid weak`

// statefulPackages are the other public standard packages.
const statefulPackages = `archive/zip crypto crypto/rand crypto/tls crypto/x509 database/sql debug/buildinfo debug/dwarf
	debug/elf debug/gosym debug/macho debug/pe debug/plan9obj encoding/gob expvar flag go/build go/importer go/types image
	log log/slog log/syslog math/rand mime net net/http net/http/cgi net/http/cookiejar net/http/fcgi net/http/httptest
	net/http/httptrace net/http/httputil net/http/pprof net/rpc net/rpc/jsonrpc net/smtp os os/exec os/signal os/user
	plugin runtime runtime/cgo runtime/coverage runtime/debug runtime/metrics runtime/pprof runtime/race runtime/trace
	syscall testing testing/cryptotest testing/quick testing/slogtest testing/synctest time time/tzdata`

// getters return or read mutable package state. Their model writes it, so that a rollback covers a write
// through the result.
var getters = newSet(selector{"flag", "Lookup Value.String Getter.Get"})

// IsGetter reports whether the library function fn leaves the state in its Func.Writes unchanged by itself.
func IsGetter(fn *types.Func) bool { return getters.matches(identifyMember(fn)) }

// registries maps a standard state that initializers add to, to the standard packages whose initializers do so.
var registries = map[State]string{
	"archive/zip": "", "database/sql": "", "encoding/gob": "", "flag": "", "mime": "", "net/rpc": "",
	"crypto":   "crypto/md5 crypto/sha1 crypto/sha256 crypto/sha3 crypto/sha512",
	"expvar":   "",
	"image":    "image/gif image/jpeg image/png",
	"net/http": "expvar net/http/pprof",
	"time":     "time/tzdata",
}

// ListRegistrations returns the state of other packages that the initialization of the package with import
// path can write. listImports returns the direct imports of a package.
func ListRegistrations(path string, listImports func(path string) []string) (states []State) {
	if !IsStandard(path) {
		return slices.DeleteFunc(ReachableState(path, listImports), func(state State) bool {
			_, isRegistry := registries[state]
			return state == State(path) || state == "time" || (state.IsStandard() && !isRegistry)
		})
	}
	for state, packages := range registries {
		if containsField(packages, path) {
			states = append(states, state)
		}
	}
	return states
}
