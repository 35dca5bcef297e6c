package worker

import (
	"reflect"
	"regexp"
	"strings"
	"sync"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/goruntime/traceback"
)

// redirectToProbedMethods makes calls through interfaces reach the methods in rt.ProbedFuncs, until restore is called. The two
// versions of a method are interchangeable, so an entry that cannot be written only has no probes.
func redirectToProbedMethods() (restore func()) {
	if len(rt.ProbedFuncs) == 0 || !goruntime.CanPatchItabs {
		return func() {}
	}
	probed := map[reflect.Type]map[string]uintptr{}
	for _, method := range rt.ProbedFuncs {
		if method.MethodName == "" {
			continue
		}
		receiver := reflect.TypeOf(method.Func).In(0)
		if probed[receiver] == nil {
			probed[receiver] = map[string]uintptr{}
		}
		probed[receiver][method.MethodName] = reflect.ValueOf(method.Func).Pointer()
	}
	originals := map[*uintptr]uintptr{}
	for _, itab := range goruntime.ListItabs() {
		receiver := itab.GetReceiverType()
		if probed[receiver] == nil {
			continue
		}
		named := receiver
		if named.Name() == "" {
			named = receiver.Elem()
		}
		entries := itab.GetMethods()
		for i := range entries {
			method := itab.GetInterfaceType().Method(i)
			if code := probed[receiver][method.Name]; code != 0 && (method.IsExported() || method.PkgPath == named.PkgPath()) {
				originals[&entries[i]] = entries[i]
				_ = goruntime.WriteReadOnly(&entries[i], code)
			}
		}
	}
	return func() {
		for entry, code := range originals {
			_ = goruntime.WriteReadOnly(entry, code)
		}
	}
}

// funcIdentity is equal for the copies of a function in the two builds of a package.
type funcIdentity struct {
	file string
	line int
	// name is empty for a literal.
	name string
}

// literalName matches the name of a function literal, or of the body of a range loop.
var literalName = regexp.MustCompile(`(\.func|\.|-range)\d+$`)

func identifyFunc(fn reflect.Value) funcIdentity {
	name, file, line := goruntime.GetFuncStart(fn.Pointer())
	if literalName.MatchString(name) {
		name = ""
	}
	return funcIdentity{file, line, name}
}

// methodValueSuffix ends the name of the code of a method value.
const methodValueSuffix = "-fm"

// A funcRedirection maps the func values with some code to their equivalents with probes. It is nil if they have none.
type funcRedirection func(fn unsafe.Pointer) unsafe.Pointer

// probedCode indexes the functions of the fuzzer's unit.
type probedCode struct {
	module goruntime.Module
	// captureFree has the elements of rt.ProbedFuncs that are plain functions.
	captureFree map[funcIdentity]any
	// entries has the addresses of the functions by name. Inlining can yield several copies of a closure's.
	entries map[string][]uintptr
	inits   packageInits
}

func (c *probedCode) findRedirection(fn any) funcRedirection {
	value := reflect.ValueOf(fn)
	module := goruntime.FindModule(value.Pointer())
	name, _, _ := goruntime.GetFuncStart(value.Pointer())
	current := c.inits[traceback.GetPackagePath(name)]
	if module == c.module || (current != nil && goruntime.IsLoadedBefore(module, current.module)) { // or fn is of an earlier version
		return nil
	}
	if target := c.captureFree[identifyFunc(value)]; target != nil && value.Type().ConvertibleTo(reflect.TypeOf(target)) {
		return func(unsafe.Pointer) unsafe.Pointer { return goruntime.GetInterfaceData(target) }
	}
	if current == nil || strings.Contains(name, "[") { // a generic closure has a dictionary, which probes change
		return nil
	}
	for _, entry := range c.entries[name] {
		if rebind := goruntime.NewClosureRebinder(goruntime.GetInterfaceData(fn), entry); rebind != nil {
			return rebind
		}
	}
	return nil
}

// redirectToProbedFuncs makes rt.RedirectFunc return the code of the probed builds, until restore is called.
func (w *worker) redirectToProbedFuncs() (restore func()) {
	if len(rt.ProbedFuncs) == 0 {
		return func() {}
	}
	code := &probedCode{captureFree: map[funcIdentity]any{}, entries: map[string][]uintptr{}, inits: w.process.inits}
	for _, entry := range rt.ProbedFuncs {
		fn := reflect.ValueOf(entry.Func)
		if identity := identifyFunc(fn); entry.MethodName == "" && !strings.HasSuffix(identity.name, methodValueSuffix) {
			code.captureFree[identity] = entry.Func
		}
	}
	code.module = goruntime.FindModule(reflect.ValueOf(rt.ProbedFuncs[0].Func).Pointer())
	for _, entry := range goruntime.ListFuncEntries(code.module) {
		name, _, _ := goruntime.GetFuncStart(entry)
		code.entries[name] = append(code.entries[name], entry)
	}
	var byCode sync.Map
	redirect := func(fn any) unsafe.Pointer {
		entry := reflect.ValueOf(fn).Pointer()
		cached, isCached := byCode.Load(entry)
		if !isCached {
			cached = code.findRedirection(fn)
			byCode.Store(entry, cached)
		}
		if redirection := cached.(funcRedirection); redirection != nil {
			return redirection(goruntime.GetInterfaceData(fn))
		}
		return nil
	}
	rt.FuncRedirector.Store(&redirect)
	return func() { rt.FuncRedirector.Store(nil) }
}
