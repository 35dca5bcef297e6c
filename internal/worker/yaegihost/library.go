package yaegihost

import (
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/traefik/yaegi/stdlib"
	"github.com/traefik/yaegi/stdlib/unrestricted"
	"github.com/traefik/yaegi/stdlib/unsafe"

	"gotestcell/internal/display"
	"gotestcell/internal/rt"
)

// lookupPackage returns yaegi's symbols of a package.
func lookupPackage(importPath string) map[string]reflect.Value {
	if symbols := extraPackages[importPath]; symbols != nil {
		return symbols
	}
	return stdlib.Symbols[importPath+"/"+path.Base(strings.TrimSuffix(importPath, "/v2"))]
}

// extraPackages holds the packages that are not in stdlib.Symbols.
var extraPackages = map[string]map[string]reflect.Value{
	"os/exec": unrestricted.Symbols["os/exec/exec"],
	"unsafe":  unsafe.Symbols["unsafe/unsafe"],
	// json.RawMessage is an alias, and generated source names the aliased type.
	reflect.TypeFor[json.RawMessage]().PkgPath(): toReflectValues(map[string]any{
		reflect.TypeFor[json.RawMessage]().Name(): (*json.RawMessage)(nil),
	}),
	reflect.TypeFor[display.Bar]().PkgPath(): toReflectValues(map[string]any{
		"Bar": (*display.Bar)(nil), "Handle": (*display.Handle)(nil),
		"Clear": display.Clear, "HTML": display.HTML, "JPEG": display.JPEG, "JSON": display.JSON, "LaTeX": display.LaTeX,
		"Markdown": display.Markdown, "MIME": display.MIME, "New": display.New, "PNG": display.PNG,
		"Progress": display.Progress, "SVG": display.SVG, "Text": display.Text, "Value": display.Value,
		"Plot": (*display.Plot)(nil), "Chart": display.Chart, "Summary": display.Summary, "Table": display.Table,
		"Image": display.Image, "Latex": display.Latex, "Math": display.Math,
		"Data": (*display.Data)(nil), "MIMEMap": (*display.MIMEMap)(nil), "Display": display.Display,
	}),
}

func toReflectValues(symbols map[string]any) map[string]reflect.Value {
	values := make(map[string]reflect.Value, len(symbols))
	for name, symbol := range symbols {
		values[name] = reflect.ValueOf(symbol)
	}
	return values
}

// sliceFuncs are the instances of package slices that short cells use most, under names such as "Sort([]int)".
var sliceFuncs = func() map[string]reflect.Value {
	funcs := map[string]reflect.Value{}
	addSliceFuncs[int](funcs)
	addSliceFuncs[string](funcs)
	addSliceFuncs[float64](funcs)
	return funcs
}()

func addSliceFuncs[E cmp.Ordered](funcs map[string]reflect.Value) {
	for name, fn := range toReflectValues(map[string]any{
		"BinarySearch": slices.BinarySearch[[]E], "Clone": slices.Clone[[]E], "Compact": slices.Compact[[]E],
		"Contains": slices.Contains[[]E], "Delete": slices.Delete[[]E], "Equal": slices.Equal[[]E], "Index": slices.Index[[]E],
		"Insert": slices.Insert[[]E], "IsSorted": slices.IsSorted[[]E], "Max": slices.Max[[]E], "Min": slices.Min[[]E],
		"Reverse": slices.Reverse[[]E], "Sort": slices.Sort[[]E],
	}) {
		funcs[name+"("+reflect.TypeFor[[]E]().String()+")"] = fn
	}
}

func lookupSymbol(path, name string) reflect.Value {
	if path == "slices" {
		return sliceFuncs[name]
	}
	return lookupPackage(path)[name]
}

// lookupLibraryFunc returns the library function or the worker's replacement, never a replacement of
// yaegi's.
func lookupLibraryFunc(path, name string) reflect.Value {
	if replacement := rt.Host.GetReplacement(path + "." + name); replacement != nil {
		return reflect.ValueOf(replacement)
	}
	fn := lookupSymbol(path, name)
	if fn.Kind() != reflect.Func || strings.HasPrefix(runtime.FuncForPC(fn.Pointer()).Name(), "github.com/traefik/yaegi/") {
		return reflect.Value{}
	}
	return fn
}

func lookupLibraryType(path, name string) reflect.Type {
	pointer := lookupSymbol(path, name)
	if pointer.Kind() != reflect.Pointer || pointer.Type().Elem().PkgPath() != path {
		return nil
	}
	return pointer.Type().Elem()
}
