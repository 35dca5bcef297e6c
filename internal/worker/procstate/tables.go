package procstate

import (
	"expvar"
	"flag"
	"hash"
	"io"
	"log"
	"math"
	"math/rand"
	"mime"
	"net/http"
	"net/rpc"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate/settings"
)

const flagsName = "the command-line flags"

func listStandardTables() []*Table {
	registries := goruntime.GetRegistries()
	tables := slices.Concat(
		settings.ListTables(),
		settings.AssignPackage("log",
			settings.NewTable("the default logger", registries.LogLevel.Level, registries.LogLevel.Set),
			settings.NewTable("the default logger", getLogWriter, setLogWriter)),
		settings.AssignPackage("flag",
			newMapTable(flagsName, &sync.Mutex{}, func() reflect.Value { return getFlagMap("formal") }),
			newMapTable(flagsName, &sync.Mutex{}, func() reflect.Value { return getFlagMap("actual") })),
		settings.AssignPackage("net/http",
			&Table{Name: "the default mux", Load: loadDefaultMux, Store: storeDefaultMux},
			settings.NewTable("net/http.DefaultTransport", func() http.RoundTripper { return http.DefaultTransport }, func(t http.RoundTripper) { http.DefaultTransport = t })),
		settings.SaveOnDemand("os/signal", newSignalTable(registries.Signals)),
		settings.SaveOnDemand("database/sql", newMapTable("the SQL drivers", registries.SQLDriversMu, reflect.ValueOf(registries.SQLDrivers).Elem)),
		settings.SaveOnDemand("image", newImageFormatTable(registries)),
		settings.SaveOnDemand("expvar", newExpvarTable(registries.Expvars)),
		settings.SaveOnDemand("crypto", newHashTable(*registries.Hashes)),
		settings.SaveOnDemand("crypto/x509", newSwitchTable("the fallback roots", goruntime.HasFallbackRoots, goruntime.ClearFallbackRoots)),
		settings.SaveOnDemand("math/rand", newRandomTable(registries.Random)),
		settings.SaveOnDemand("syscall", listKernelTables()...),
		settings.SaveOnDemand("runtime", settings.NewTable("the block profile", registries.BlockProfileRate.Load, registries.BlockProfileRate.Store)),
		settings.SaveOnDemand("runtime/debug",
			settings.NewTable("the traceback level", registries.TracebackLevel.Load, registries.TracebackLevel.Store),
			newSwitchTable("the crash output", func() bool { return registries.CrashDescriptor.Load() != math.MaxUint }, func() {
				_ = debug.SetCrashOutput(nil, debug.CrashOptions{}) // only a file can fail
			})),
		settings.SaveOnDemand("runtime/pprof",
			newMapTable("the profiles", registries.ProfilesMu, reflect.ValueOf(registries.Profiles).Elem),
			newSwitchTable("the CPU profile", goruntime.IsProfilingCPU, pprof.StopCPUProfile)),
		settings.SaveOnDemand("runtime/trace", newSwitchTable("the execution trace", trace.IsEnabled, trace.Stop)),
		settings.SaveOnDemand("runtime", // these follow the tables of the packages that call their setters
			newSwitchTable("the CPU profile", goruntime.HasCPUProfileBuffer, stopCPUProfile),
			newSwitchTable("the execution trace", goruntime.IsTracing, stopTrace),
			newSwitchTable("the C traceback functions", goruntime.HasCgoTraceback, goruntime.ClearCgoTraceback)),
		[]*Table{newSyncMapTable("the RPC services", "net/rpc", getField(reflect.ValueOf(rpc.DefaultServer).Elem(), "serviceMap").Addr().Interface().(*sync.Map))},
	)
	for _, registry := range registries.Gob {
		tables = append(tables, newSyncMapTable("the gob types", "encoding/gob", registry))
	}
	for _, registry := range registries.Zip {
		tables = append(tables, newSyncMapTable("the zip methods", "archive/zip", registry))
	}
	for _, registry := range registries.MIME {
		table := newSyncMapTable("the MIME types", "mime", registry)
		loadEntries := table.Load
		table.Load = func() Entries {
			_ = mime.TypeByExtension(".txt") // the first call fills the registries
			return loadEntries()
		}
		tables = append(tables, table)
	}
	return tables
}

// newSwitchTable returns the table of a feature that a restore can disable, but not enable again.
func newSwitchTable(name string, isOn func() bool, turnOff func()) *Table {
	return settings.NewTable(name, isOn, func(wasOn bool) {
		if !wasOn {
			turnOff()
		}
	})
}

// stopCPUProfile reverts runtime.SetCPUProfileRate. A profile of package pprof has its own reader.
func stopCPUProfile() {
	if !goruntime.IsProfilingCPU() {
		goruntime.DiscardCPUProfile()
	}
}

// stopTrace reverts runtime.StartTrace. StopTrace waits until the trace has been read.
func stopTrace() {
	if trace.IsEnabled() {
		return
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		for runtime.ReadTrace() != nil {
		}
	})
	runtime.StopTrace()
	reader.Wait()
}

// signalRoute is a signal that a channel of signal.Notify receives, or that is ignored if channel is nil.
type signalRoute struct {
	channel chan<- os.Signal
	signal  syscall.Signal
}

// newSignalTable returns the set of signalRoutes.
func newSignalTable(handlers *goruntime.SignalHandlers) *Table {
	loadEntries := func() Entries {
		handlers.Lock()
		defer handlers.Unlock()
		entries := Entries{}
		for number := range syscall.Signal(goruntime.SignalCount) {
			if signal.Ignored(number) {
				entries[signalRoute{nil, number}] = true
			}
			for channel, mask := range handlers.Channels {
				if mask[number/32]&(1<<(number%32)) != 0 {
					entries[signalRoute{channel, number}] = true
				}
			}
		}
		return entries
	}
	return &Table{Name: "the signal handlers", Load: loadEntries, Store: func(entries Entries) {
		temporary := make(chan os.Signal, 1)
		defer signal.Stop(temporary)
		for key := range loadEntries() {
			if route := key.(signalRoute); entries[route] == nil {
				signal.Notify(temporary, route.signal) // only this reverts signal.Ignore
				signal.Stop(route.channel)
			}
		}
		for key := range entries {
			if route := key.(signalRoute); route.channel == nil {
				signal.Ignore(route.signal)
			} else {
				signal.Notify(route.channel, route.signal)
			}
		}
	}}
}

// newHashTable returns the table of crypto.RegisterHash.
func newHashTable(constructors []func() hash.Hash) *Table {
	return &Table{
		Name: "the hash functions",
		Load: func() Entries {
			entries := Entries{}
			for index, constructor := range constructors {
				entries[index] = constructor
			}
			return entries
		},
		Store: func(entries Entries) {
			for index := range constructors {
				constructors[index] = entries[index].(func() hash.Hash)
			}
		},
	}
}

// seededRandom is the generator of package math/rand and a copy of its source. It is zero unless a
// GODEBUG setting has made the generator deterministic.
type seededRandom struct {
	generator *rand.Rand
	state     any
}

func newRandomTable(current *atomic.Pointer[rand.Rand]) *Table {
	findState := func(generator *rand.Rand) reflect.Value {
		if generator == nil {
			return reflect.Value{}
		}
		source := reflect.ValueOf(generator).Elem().FieldByName("src").Elem()
		if source.Type().String() != "*rand.lockedSource" {
			return reflect.Value{}
		}
		return getField(source.Elem(), "s").Elem()
	}
	return settings.NewTable("the random seed", func() seededRandom {
		generator := current.Load()
		if state := findState(generator); state.IsValid() {
			return seededRandom{generator, state.Interface()}
		}
		return seededRandom{}
	}, func(saved seededRandom) {
		current.Store(saved.generator)
		if saved.generator != nil {
			findState(saved.generator).Set(reflect.ValueOf(saved.state))
		}
	})
}

// newMapTable returns the table of the settable map that getMap returns, which lock guards.
func newMapTable(name string, lock sync.Locker, getMap func() reflect.Value) *Table {
	return &Table{
		Name: name,
		Load: func() Entries {
			lock.Lock()
			defer lock.Unlock()
			entries := Entries{}
			for key, value := range getMap().Seq2() {
				entries[key.Interface()] = value.Interface()
			}
			return entries
		},
		Store: func(entries Entries) {
			lock.Lock()
			defer lock.Unlock()
			restored := getMap()
			if restored.IsNil() {
				restored.Set(reflect.MakeMap(restored.Type()))
			}
			restored.Clear()
			for key, value := range entries {
				restored.SetMapIndex(reflect.ValueOf(key), reflect.ValueOf(value))
			}
		},
	}
}

func newSyncMapTable(name, importPath string, registry *sync.Map) *Table {
	return &Table{
		Name: name, Package: importPath, IsOnDemand: true,
		Load: func() Entries {
			entries := Entries{}
			for key, value := range registry.Range {
				entries[key] = value
			}
			return entries
		},
		Store: func(entries Entries) {
			for key := range registry.Range {
				if _, isSaved := entries[key]; !isSaved {
					registry.Delete(key)
				}
			}
			for key, value := range entries {
				registry.Store(key, value)
			}
		},
	}
}

// getField returns a settable field of the addressable struct value, even if it is not exported.
func getField(value reflect.Value, name string) reflect.Value {
	field := value.FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

// getLogWriter is log.Writer without the logger's lock, which a goroutine blocked in a write holds.
func getLogWriter() io.Writer {
	writer, _ := getField(reflect.ValueOf(log.Default()).Elem(), "out").Interface().(io.Writer)
	return writer
}

// setLogWriter is log.SetOutput, but does not wait for a blocked write, which has already loaded the writer.
func setLogWriter(writer io.Writer) {
	logger := reflect.ValueOf(log.Default()).Elem()
	if lock := getField(logger, "outMu").Addr().Interface().(*sync.Mutex); lock.TryLock() {
		defer lock.Unlock()
	}
	getField(logger, "out").Set(reflect.ValueOf(&writer).Elem())
	getField(logger, "isDiscard").Addr().Interface().(*atomic.Bool).Store(writer == io.Discard)
}

func getFlagMap(name string) reflect.Value {
	flags := flag.CommandLine
	if flags == nil {
		flags = &flag.FlagSet{}
	}
	return getField(reflect.ValueOf(flags).Elem(), name)
}

func loadDefaultMux() Entries { return LoadMux(http.DefaultServeMux) }

func storeDefaultMux(entries Entries) { StoreMux(http.DefaultServeMux, entries) }

// lockMux returns the struct of pointer, locked for writing.
func lockMux(pointer *http.ServeMux) (mux reflect.Value, unlock func()) {
	mux = reflect.ValueOf(pointer).Elem()
	if !mux.IsValid() {
		mux = reflect.ValueOf(http.NewServeMux()).Elem()
	}
	lock := getField(mux, "mu").Addr().Interface().(sync.Locker)
	lock.Lock()
	return mux, lock.Unlock
}

// LoadMux returns the handlers of source by pattern.
func LoadMux(source *http.ServeMux) Entries {
	mux, unlock := lockMux(source)
	defer unlock()
	entries := Entries{}
	var visitNode func(pointer reflect.Value)
	visitNode = func(pointer reflect.Value) {
		if pointer.IsNil() {
			return
		}
		node := pointer.Elem()
		if pattern := node.FieldByName("pattern"); !pattern.IsNil() {
			entries[pattern.Elem().FieldByName("str").String()] = getField(node, "handler").Interface()
		}
		visitNode(node.FieldByName("multiChild"))
		visitNode(node.FieldByName("emptyChild"))
		children := node.FieldByName("children")
		for _, entry := range children.FieldByName("s").Seq2() {
			visitNode(entry.FieldByName("value"))
		}
		for _, child := range children.FieldByName("m").Seq2() {
			visitNode(child)
		}
	}
	visitNode(mux.FieldByName("tree").Addr())
	return entries
}

// StoreMux replaces the routes of target in place, because a ServeMux has no delete operation.
func StoreMux(target *http.ServeMux, entries Entries) {
	restored := http.NewServeMux()
	for pattern, handler := range entries {
		restored.Handle(pattern.(string), handler.(http.Handler))
	}
	mux, unlock := lockMux(target)
	defer unlock()
	for _, name := range []string{"tree", "index"} {
		getField(mux, name).Set(getField(reflect.ValueOf(restored).Elem(), name))
	}
}

// newImageFormatTable returns the table of image.RegisterFormat, keyed by name and magic string.
func newImageFormatTable(registries goruntime.Registries) *Table {
	formats := registries.ImageFormats
	type formatKey struct{ name, magic string }
	type indexedFormat struct {
		index  int
		format reflect.Value
	}
	return &Table{
		Name: "the image formats",
		Load: func() Entries {
			entries := Entries{}
			list := reflect.ValueOf(formats.Load())
			for index := 0; list.IsValid() && index < list.Len(); index++ {
				format := list.Index(index)
				key := formatKey{format.FieldByName("name").String(), format.FieldByName("magic").String()}
				if entries[key] == nil { // image.Decode uses the first match
					entries[key] = indexedFormat{index, format}
				}
			}
			return entries
		},
		Store: func(entries Entries) {
			var sorted []indexedFormat
			for _, entry := range entries {
				sorted = append(sorted, entry.(indexedFormat))
			}
			slices.SortFunc(sorted, func(a, b indexedFormat) int { return a.index - b.index })
			list := reflect.Zero(reflect.TypeOf(formats.Load()))
			for _, entry := range sorted {
				list = reflect.Append(list, entry.format)
			}
			formats.Store(list.Interface())
		},
	}
}

func newExpvarTable(published *expvar.Map) *Table {
	loadEntries := func() Entries {
		entries := Entries{}
		published.Do(func(variable expvar.KeyValue) { entries[variable.Key] = variable.Value })
		return entries
	}
	return &Table{Name: "the expvar variables", Load: loadEntries, Store: func(entries Entries) {
		for name := range loadEntries() {
			if entries[name] == nil {
				published.Delete(name.(string))
			}
		}
		for name, variable := range entries {
			published.Set(name.(string), variable.(expvar.Var))
		}
	}}
}
