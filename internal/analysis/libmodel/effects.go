package libmodel

import "gotestcell/internal/analysis/check"

// effectRow gives the effect summary of the functions that it selects. They access no package state
// that the row does not list, and no file unless fileRows has a row for them.
type effectRow struct {
	selector
	model Func
}

// assertPackage is the path of the package that the checker declares the built-in assert in.
const assertPackage = "builtin"

var (
	escaping          = Func{Arguments: Escaping}
	wrapping          = Func{Arguments: Escaping, IsWrapper: true}
	confined          = Func{Arguments: Confined}
	nonRetaining      = Func{Arguments: NonRetaining}
	nonRetainingFresh = Func{Arguments: NonRetaining, FreshResult: true}
	writesFirst       = Func{Arguments: WritesFirst}
	readOnly          = Func{Arguments: ReadOnly}
	readOnlyFresh     = Func{Arguments: ReadOnly, FreshResult: true}
)

func (f Func) withMethods(methods []string) Func {
	f.Methods = methods
	return f
}

func (f Func) withReads(states ...State) Func {
	f.Reads = states
	return f
}

func (f Func) withWrites(states ...State) Func {
	f.Writes = states
	return f
}

// withUpdates adds state that the function both reads and writes.
func (f Func) withUpdates(states ...State) Func { return f.withReads(states...).withWrites(states...) }

func (f Func) withStoredValues(states ...State) Func {
	f.UsesStoredValues = true
	return f.withReads(states...)
}

// effectRows are matched in order, so a package's specific rows precede its general one.
var effectRows = []effectRow{
	// Formatting and logging.
	{selector{"fmt", "Print*"}, readOnly.withMethods(FormatMethods).withReads(Stdout)},
	{selector{"fmt", "Sprint* Errorf"}, readOnly.withMethods(FormatMethods)},
	{selector{"fmt", "Fprint* Append*"}, writesFirst.withMethods(FormatMethods)},
	{selector{"fmt", "Scan*"}, nonRetaining.withUpdates(Stdin)},
	{selector{"fmt", allMembers}, nonRetaining},
	{selector{"log", "Print* Fatal* Panic* Output"}, readOnly.withMethods(FormatMethods).withStoredValues("log")},
	{selector{"log", "Logger.Print* Logger.Fatal* Logger.Panic* Logger.Output"}, writesFirst.withMethods(FormatMethods)},
	{selector{"log", "Flags Prefix"}, readOnly.withReads("log")},
	{selector{"log", "SetFlags SetPrefix"}, readOnly.withWrites("log")},
	{selector{"log", "New Logger.*"}, wrapping},
	{selector{"log/slog", "Debug* Info* Warn* Error* Log LogAttrs"}, readOnly.withMethods(logMethods).withStoredValues("log")},
	{selector{"log/slog", "Logger.Debug* Logger.Info* Logger.Warn* Logger.Error* Logger.Log*"}, writesFirst.withMethods(logMethods)},
	{selector{"log/slog", "Any Bool Duration Float64 Group* Int Int64 String Time Uint64 *Value"}, readOnly},
	{selector{"log/slog", "New* Logger.*"}, wrapping},
	{selector{"log log/slog", allMembers}, escaping.withUpdates("log")},
	{selector{"errors", "Is Unwrap Join New"}, readOnly.withMethods(ErrorMethods)},
	{selector{"errors", "As*"}, confined},
	{selector{check.DisplayPath, "Value Text HTML Markdown LaTeX Latex Math Image SVG PNG JPEG JSON MIME Clear New Progress Display"}, readOnlyFresh.withMethods(DisplayMethods)},
	{selector{check.DisplayPath, "Table Summary Chart Plot.*"}, readOnly.withMethods(DisplayMethods)},
	{selector{check.DisplayPath, "Handle.* Bar.*"}, writesFirst.withMethods(DisplayMethods)},

	// Tests.
	{selector{assertPackage, check.AssertName}, readOnly.withMethods(FormatMethods)},
	{selector{"testing", "*.Setenv"}, writesFirst.withWrites(Environment)},
	{selector{"testing", "*.Chdir"}, writesFirst.withUpdates(WorkingDirectory)},
	{selector{"testing", "common.* T.* B.* PB.* TB.* F.*"}, writesFirst.withMethods(FormatMethods)},
	{selector{"testing", "AllocsPerRun Benchmark Short Testing Verbose BenchmarkResult.*"}, readOnly},
	{selector{"testing/synctest", "*"}, nonRetaining},
	{selector{testifyPackages, `Equal* NotEqual* Exactly* Nil* NotNil* Empty* NotEmpty* Zero* NotZero* Contains* NotContains* Subset*
		NotSubset* Same* NotSame* Panics* NotPanics* True* False* Len* NoError* Error Errorf ErrorIs* NotErrorIs* ErrorContains*
		ElementsMatch* Greater* Less* InDelta* InEpsilon* Is* Positive* Negative* JSONEq* Regexp* Within* Fail*`}, writesFirst.withMethods(compareMethods)},
	{selector{testifyPackages, "* *.* -HTTP* -*Exists* -Assertions.HTTP* -Assertions.*Exists*"}, confined},

	// Collections and text.
	{selector{"slices", "Clone Concat Repeat Collect Sorted*"}, readOnlyFresh},
	{selector{"slices", "All Backward BinarySearch* Chunk Clip Compare* Contains* Equal* Index* IsSorted* Max* Min* Values"}, readOnly},
	{selector{"slices", "Sort* Reverse Compact* Delete*"}, writesFirst},
	{selector{"maps", "Clone Collect"}, readOnlyFresh},
	{selector{"maps", "All Equal* Keys Values"}, readOnly},
	{selector{"maps", "DeleteFunc"}, writesFirst},
	{selector{"sort", "Search* *AreSorted SliceIsSorted Find"}, readOnly},
	{selector{"sort", "Ints Float64s Strings Slice SliceStable"}, writesFirst},
	{selector{"sort", "Sort Stable IsSorted"}, nonRetaining},
	{selector{"bytes", "Clone Repeat Join"}, readOnlyFresh},
	{selector{"strconv unicode/utf8 unicode/utf16 encoding/hex encoding/binary", "Append*"}, writesFirst},
	{selector{"unicode/utf8", "EncodeRune"}, writesFirst},
	{selector{"strings bytes strconv math math/bits math/cmplx cmp unicode unicode/utf8 unicode/utf16 path html", "*"}, readOnly},
	{selector{"bytes", "Buffer.String Buffer.Len Buffer.Cap Buffer.Bytes Buffer.Available Reader.Len Reader.Size"}, readOnly},
	{selector{"strings", "Builder.String Builder.Len Builder.Cap Reader.Len Reader.Size Replacer.Replace"}, readOnly},
	{selector{"regexp", "Regexp.Find Regexp.FindAll* Regexp.FindIndex Regexp.FindS* Regexp.Match Regexp.MatchString Regexp.ReplaceAll* Regexp.Split Regexp.String Regexp.NumSubexp Regexp.Subexp*"}, readOnly},
	{selector{"container/list", "List.Len List.Front List.Back Element.Next Element.Prev"}, readOnly},
	{selector{"reflect", "DeepEqual TypeOf TypeFor"}, readOnlyFresh},
	{selector{"reflect", "Value.Call*"}, escaping},
	{selector{"text/template html/template", "Template.Execute*"}, nonRetaining},

	// Numbers and time.
	{selector{"math/big", "*.String *.Text *.Cmp *.CmpAbs *.Sign Int.BitLen Int.Bit *.Int64 *.Uint64 *.Float64 Int.IsInt64 Int.ProbablyPrime"}, readOnly},
	{selector{"math/big", "*.Add *.Sub *.Mul Int.Div Int.Mod *.Quo Int.Rem Int.Exp *.Set *.Neg *.Abs Int.Lsh Int.Rsh *.Sqrt"}, writesFirst},
	{selector{"math/rand", "New*"}, confined},
	{selector{"math/rand", "Seed"}, readOnly.withWrites("math/rand")},
	{selector{"math/rand", "Read"}, writesFirst.withUpdates("math/rand")},
	{selector{"math/rand", "*"}, readOnly.withUpdates("math/rand")},
	{selector{"math/rand/v2", "* -New*"}, readOnly},
	{selector{"math/rand math/rand/v2", "*.*"}, nonRetaining},
	{selector{"crypto/rand", "*"}, nonRetaining},
	{selector{"time", "AfterFunc"}, escaping},
	{selector{"time", "Sleep Since Until ParseDuration Duration.* Month.* Weekday.*"}, readOnly},
	{selector{"time", "Timer.* Ticker.* Time.Unmarshal* Time.GobDecode Time.Append*"}, nonRetaining.withReads("time")},
	{selector{"time", allMembers}, readOnly.withReads("time")},

	// Encodings and streams.
	{selector{"encoding/json", "Marshal MarshalIndent Valid"}, readOnlyFresh.withMethods(encodeMethods)},
	{selector{"encoding/json/v2", "Marshal"}, readOnlyFresh.withMethods(encodeMethods)},
	{selector{"encoding/xml", "Marshal MarshalIndent"}, readOnlyFresh.withMethods(encodeMethods)},
	{selector{"encoding/json encoding/xml", "Encoder.Encode"}, writesFirst.withMethods(encodeMethods)},
	{selector{"encoding/json encoding/json/v2 encoding/xml", "Unmarshal*"}, nonRetaining},
	{selector{"encoding/json encoding/xml", "Decoder.Decode*"}, nonRetaining},
	{selector{"encoding/gob", "Encoder.* Decoder.*"}, nonRetaining.withReads("encoding/gob")},
	{selector{"encoding/gob", "New*"}, confined},
	{selector{"encoding/csv", "Writer.Write*"}, writesFirst},
	{selector{"encoding/csv", "Reader.ReadAll"}, nonRetainingFresh},
	{selector{"encoding/hex", "Encode Decode"}, writesFirst},
	{selector{"encoding/hex", "EncodeToString DecodeString Dump"}, readOnlyFresh},
	{selector{"encoding/base32 encoding/base64", "Encoding.EncodeToString Encoding.DecodeString"}, readOnlyFresh},
	{selector{"encoding/binary", "*.Uint* Uvarint Varint"}, readOnly},
	{selector{"encoding/binary", "Read Write"}, nonRetaining},
	{selector{"crypto/sha256 crypto/sha512 crypto/sha1 crypto/md5", "Sum*"}, readOnly},
	{selector{"hash/crc32 hash/adler32", "Checksum*"}, readOnly},
	{selector{"image", "Decode*"}, nonRetainingFresh.withReads("image")},
	{selector{"image", "* *.* -RegisterFormat"}, confined},
	{selector{"image/gif image/jpeg image/png", "Encode* Decode*"}, nonRetainingFresh},
	{selector{"archive/zip", "* *.* -Register*"}, confined.withReads("archive/zip")},
	{selector{"bytes strings bufio os io", "*.Write *.WriteString"}, writesFirst},
	{selector{"bytes strings bufio", "*.WriteByte *.WriteRune"}, writesFirst},
	{selector{"io", "WriteString"}, writesFirst},
	{selector{"io io/ioutil", "ReadAll"}, nonRetainingFresh},
	{selector{"io", "MultiWriter TeeReader"}, wrapping},
	{selector{"io", "Copy* Read* *.*"}, nonRetaining},
	{selector{"bufio", "Reader.ReadBytes"}, nonRetainingFresh},
	{selector{"bufio bytes strings", "*.Read* *.WriteTo"}, nonRetaining},

	// The process and files.
	{selector{"os", "Getenv LookupEnv Environ ExpandEnv TempDir User*Dir"}, readOnlyFresh.withReads(Environment)},
	{selector{"syscall", "Getenv Environ"}, readOnlyFresh.withReads(Environment)},
	{selector{"os syscall", "Setenv Unsetenv Clearenv"}, readOnly.withWrites(Environment)},
	{selector{"os syscall", "Getwd"}, readOnly.withReads(WorkingDirectory)},
	{selector{"os syscall", "Chdir"}, readOnly.withUpdates(WorkingDirectory)},
	{selector{"os syscall", "Exit Getpid Getppid Getuid Getgid Getpagesize"}, readOnly},
	{selector{"os", "File.Name"}, readOnlyFresh},
	{selector{"os", "File.Chdir"}, readOnly.withWrites(WorkingDirectory)},
	{selector{"os", "CopyFS"}, nonRetaining},
	{selector{"os", `Open* Create* Read* WriteFile Stat Lstat Mkdir* Remove* Rename Link Symlink Truncate Chmod Chown Lchown Chtimes
		DirFS Pipe Is* SameFile Expand Hostname Executable`}, readOnlyFresh},
	{selector{"os", "*.*"}, nonRetaining},
	{selector{"io/ioutil", "ReadFile ReadDir WriteFile Temp*"}, readOnlyFresh},
	{selector{"path/filepath", "Abs"}, readOnly.withReads(WorkingDirectory)},
	{selector{"path/filepath", "*"}, readOnly},
	{selector{"os/exec", "Cmd.Start Cmd.Wait"}, escaping.withReads(Environment, WorkingDirectory)},
	{selector{"os/exec", "Cmd.*Output"}, nonRetainingFresh.withReads(Environment, WorkingDirectory)},
	{selector{"os/exec", allMembers}, confined.withReads(Environment, WorkingDirectory)},
	{selector{"flag", "Arg Args NArg NFlag Parsed"}, readOnly.withReads("flag")},
	{selector{"flag", "Parse"}, escaping.withReads("flag", Args).withWrites("flag")},
	{selector{"flag", allMembers}, escaping.withUpdates("flag")},
	{selector{"expvar", allMembers}, escaping.withUpdates("expvar")},
	{selector{"mime", "* *.* -AddExtensionType"}, nonRetaining.withReads("mime")},
	{selector{"runtime", "KeepAlive GC Gosched Goexit Num* Version Caller FuncForPC Func.*"}, readOnly},
	{selector{"runtime", "ReadMemStats Stack Callers*"}, nonRetaining},

	// Concurrency.
	{selector{"sync/atomic", "Load* *.Load"}, readOnly},
	{selector{"sync", "Once.Do WaitGroup.Add WaitGroup.Done WaitGroup.Wait Mutex.* RWMutex.*"}, nonRetaining},
	{selector{"context", "WithValue Context.Value"}, wrapping},
	{selector{"context", "AfterFunc"}, escaping},
	{selector{"weak", allMembers}, escaping},

	// Networks and databases. A request can reach a server in this process, and so any handler.
	{selector{"net/http", "Handle HandleFunc"}, escaping.withUpdates("net/http")},
	{selector{"net/http", "StatusText CanonicalHeaderKey DetectContentType Header.Get Header.Values"}, readOnly},
	{selector{"net/http", "Error ResponseWriter.*"}, nonRetaining},
	{selector{"net/http", "NewRequest* NewServeMux ServeMux.Handle* Header.* Request.* Cookie.*"}, confined},
	{selector{"net/http", allMembers}, escaping.withReads("net/http")},
	{selector{"net/http/httptest", "NewRecorder NewRequest* ResponseRecorder.*"}, confined},
	{selector{"net/http/httptest net/http/httputil", allMembers}, escaping.withReads("net/http")},
	{selector{"net", "ParseIP ParseCIDR JoinHostPort SplitHostPort IP.String IP.Equal IP.Is* IPNet.Contains *.Addr *.LocalAddr *.RemoteAddr"}, readOnly},
	{selector{"net", allMembers}, escaping.withReads("net")},
	{selector{"database/sql", "Row.Scan Rows.Scan"}, nonRetaining},
	{selector{"database/sql", "* *.* -Register"}, escaping.withReads("database/sql")},

	{selector{statelessPackages, allMembers}, confined},
}
