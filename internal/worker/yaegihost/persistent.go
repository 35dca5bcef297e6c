package yaegihost

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/traefik/yaegi/interp"
	"github.com/traefik/yaegi/stdlib"
	"github.com/traefik/yaegi/stdlib/generic"

	"gotestcell/internal/engine/yaegi/instances"
	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
)

// PersistentInterpreter runs every cell when no compiler is used, and keeps its state across cells.
// The zero value is ready to use. It is not safe for concurrent use.
type PersistentInterpreter struct {
	// Run is the body of the last file that had one.
	Run func()
	// FirstResult is yaegi's value of the first result of Run. It is valid only if that result is
	// displayed.
	FirstResult reflect.Value
	tracer

	interpreter *interp.Interpreter
	imported    map[string]bool
}

// Declare evaluates file, and calls its entry point.
func (l *PersistentInterpreter) Declare(file wire.File) (err error) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = fmt.Errorf("%v", panicValue)
		}
	}()
	if l.interpreter == nil {
		l.interpreter = interp.New(interp.Options{Stderr: io.Discard})
		l.imported = map[string]bool{}
		if err := l.interpreter.Use(interp.Exports{".": stdlib.Symbols["."], wire.HostPath + "/host": l.getHostSymbols()}); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Imports)) {
		if !l.imported[name] {
			if err := l.addImport(name, file.Imports[name]); err != nil {
				return err
			}
			l.imported[name] = true
		}
	}
	if _, err := l.interpreter.Eval(file.Source); err != nil {
		return err
	}
	if len(file.Positions) > 0 {
		l.positions = file.Positions
		l.positionIndex.Store(0)
	}
	_, err = l.interpreter.Eval(file.Entry + "()")
	return err
}

// genericPackages lists the packages that yaegi provides as source, in the order of generic.Sources.
var genericPackages = []string{"cmp", "maps", "slices"}

func (l *PersistentInterpreter) addImport(name, importPath string) error {
	switch {
	case slices.Contains(genericPackages, importPath):
		for _, source := range generic.Sources {
			if _, err := l.interpreter.Compile(source); err != nil {
				return err
			}
		}
	case lookupPackage(importPath) != nil:
		if err := l.registerPackage(importPath); err != nil {
			return err
		}
	case strings.Contains(strings.Split(importPath, "/")[0], "."):
		return errors.New(importPath + " is from a module, which only the compiler can build; a test can use assert(…) and its *testing.T")
	case importPath != wire.HostPath:
		return errors.New("the interpreter has no symbols for package " + importPath)
	}
	_, err := l.interpreter.Eval(fmt.Sprintf("import %s %q", name, importPath))
	return err
}

// registerPackage registers the symbols of importPath. The first call also registers all packages
// whose interfaces yaegi may need to wrap a value in.
func (l *PersistentInterpreter) registerPackage(importPath string) error {
	symbols := interp.Exports{}
	if !l.imported[""] {
		l.imported[""] = true
		for key, members := range stdlib.Symbols {
			if strings.Contains(key, "/") && !slices.Contains(genericPackages, path.Dir(key)) {
				// Under its usual key, fmt would make yaegi redirect the streams and the environment.
				symbols[key+"_"] = members
			}
		}
		if err := l.interpreter.Use(symbols); err != nil {
			return err
		}
	}
	members := maps.Clone(lookupPackage(importPath))
	for name := range members {
		if replacement := rt.Host.GetReplacement(importPath + "." + name); replacement != nil {
			members[name] = reflect.ValueOf(replacement)
		}
	}
	symbols = interp.Exports{importPath + "/_": members}
	if importPath == "encoding/json" {
		members["Unmarshal"] = reflect.ValueOf(unmarshalJSON)
		symbols["."] = toReflectValues(map[string]any{"MapTypes": jsonMapTypes})
	}
	return l.interpreter.Use(symbols)
}

// displayOverride is a pointer to a result, with the value to display instead.
type displayOverride struct{ pointer, displayed any }

// rawText is displayed without quotes.
type rawText string

func (t rawText) String() string { return string(t) }

func (l *PersistentInterpreter) reportResult(pointers ...any) {
	for i, pointer := range pointers {
		if override, ok := pointer.(displayOverride); ok {
			pointer = override.pointer
			pointers[i] = &override.displayed
		}
		if err, isError := pointer.(*error); i == 0 && (!isError || *err != nil) {
			l.FirstResult = dereference(pointer)
		}
	}
	rt.Host.SetResult(pointers...)
}

func (l *PersistentInterpreter) getHostSymbols() map[string]reflect.Value {
	return toReflectValues(map[string]any{
		"At": l.setPosition, "Body": func(body func()) {
			l.Run = body
			l.FirstResult = reflect.Value{}
		},
		"Var": rt.Host.BindVar, "Func": rt.Host.RegisterFunc, "SetDeclaredCount": rt.Host.SetDeclaredCount, "Result": l.reportResult, "Magic": rt.Host.RunMagic,
		"Poll": pollCancel, "CheckCancelAfterCall": rt.PollPending, "Go": rt.Go,

		"Instantiate": instances.Instantiate, "Clear": instances.Clear,

		"Boxed":     func(pointer, value any) any { return displayOverride{pointer, value} },
		"Described": func(pointer any, description string) any { return displayOverride{pointer, rawText(description)} },

		"Assert":        rt.Assert,
		"Assertion":     func(source string) *rt.Assertion { return &rt.Assertion{Source: source} },
		"RecordOperand": func(a *rt.Assertion, source string, value any) { rt.RecordOperand(a, source, value) },
	})
}
