package render

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// The functions of this file run no notebook code, take no lock that it can hold, and do not panic, so
// a debugger can call them with the world stopped.

var summaryLimits = limits{bytes: 400, items: 20, head: 15, tail: 3, stringBytes: 100, depth: 4}

// maxSummarizedEntries bounds the maps whose entries Summary sorts.
const maxSummarizedEntries = 100_000

// PrepareSummaries loads the local time zone, which Summary would otherwise do with a system call.
func PrepareSummaries() { _ = time.Local.String() }

// Summary is a short form of Text that calls the methods of only a few standard types. It reads a map
// only if canReadMap returns true.
func Summary(v reflect.Value, canReadMap func(reflect.Value) bool) string {
	return printer{limits: summaryLimits, canReadMap: canReadMap}.format(v)
}

// isPassive reports whether p implements Summary.
func (p *printer) isPassive() bool { return p.canReadMap != nil }

// hasPassiveMethod reports whether the String or Error method of v only formats its receiver.
func hasPassiveMethod(v reflect.Value) bool {
	typ := v.Type()
	if typ.Kind() == reflect.Pointer && !v.IsNil() {
		typ = typ.Elem()
	}
	return slices.Contains([]string{
		"time.Time", "time.Duration", "time.Month", "time.Weekday", "errors.errorString", "fmt.wrapError", "fmt.wrapErrors",
		"strings.Builder", "bytes.Buffer", "math/big.Int", "math/big.Rat", "math/big.Float", "net.IP", "net/netip.Addr", "net/url.URL",
		"regexp.Regexp", "io/fs.FileMode",
	}, typ.PkgPath()+"."+typ.Name())
}

// formatUnreadMap returns the text of the map v, if p must not read its entries.
func (p *printer) formatUnreadMap(v reflect.Value) (text string, ok bool) {
	if !p.isPassive() || (p.canReadMap(v) && v.Len() <= maxSummarizedEntries) {
		return "", false
	}
	return fmt.Sprintf("map[…] (len %d)", v.Len()), true
}

// FormatDynamicType returns the type of v or, for an interface that is not nil, of its value.
func FormatDynamicType(v reflect.Value) string {
	if v.Kind() == reflect.Interface && !v.IsNil() {
		v = v.Elem()
	}
	return FormatSourceType(v.Type())
}

// Child is a field, an element or a map entry. Its Value is addressable.
type Child struct {
	Name  string
	Value reflect.Value
}

// findContainer follows the pointers and interfaces of v, up to a limit that ends a cycle.
func findContainer(v reflect.Value) reflect.Value {
	for range summaryLimits.depth {
		if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
			v = v.Elem()
		}
	}
	return v
}

// HasChildren reports whether ListChildren has any for v.
func HasChildren(v reflect.Value) bool {
	v = findContainer(v)
	switch v.Kind() {
	case reflect.Struct:
		return len(listVisibleFields(v.Type())) > 0
	case reflect.Array, reflect.Slice, reflect.Map:
		return v.Len() > 0
	}
	return false
}

// ListChildren returns at most limit children of v, from the index offset, and the number of all.
func ListChildren(v reflect.Value, offset, limit int, canReadMap func(reflect.Value) bool) (children []Child, count int) {
	v = findContainer(v)
	var getChild func(index int) Child
	switch v.Kind() {
	case reflect.Struct:
		fields := listVisibleFields(v.Type())
		v = makeAddressable(v)
		count = len(fields)
		getChild = func(index int) Child { return Child{getFieldName(fields[index]), getField(v, fields[index])} }
	case reflect.Array, reflect.Slice:
		count = v.Len()
		getChild = func(index int) Child { return Child{"[" + strconv.Itoa(index) + "]", v.Index(index)} }
	case reflect.Map:
		if !canReadMap(v) {
			return nil, 0
		}
		entries := sortMapEntries(v, offset+limit, 0)
		count = entries.count
		getChild = func(index int) Child {
			entry := entries.getEntry(index)
			return Child{"[" + Summary(entry.key, canReadMap) + "]", entry.value}
		}
	}
	for index := offset; index < min(count, offset+limit); index++ {
		if child := getChild(index); child.Value.IsValid() { // a field may be promoted through a nil pointer
			children = append(children, Child{child.Name, makeAddressable(child.Value)})
		}
	}
	return children, count
}
