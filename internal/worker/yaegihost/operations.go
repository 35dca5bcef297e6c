package yaegihost

import (
	"reflect"
	"unicode/utf8"

	"gotestcell/internal/rt"
)

// getOperations returns the functions that a program calls for operations that yaegi lacks or
// implements inexactly. An operand that may have any type is passed by address.
func (c *statementCache) getOperations() map[string]reflect.Value {
	return toReflectValues(map[string]any{
		"At":               func(index int) { c.running.setPosition(index) },
		"SetDeclaredCount": rt.Host.SetDeclaredCount, "Result": rt.Host.SetResult, "Magic": rt.Host.RunMagic,
		"TrackResource": rt.Process.TrackResource,
		"Poll":          pollCancel, "CheckCancelAfterCall": rt.PollPending,

		"CheckNil": checkNil, "CheckIndex": checkIndex, "CheckSlice": checkSlice, "CheckSlice3": checkSlice3,
		"CheckMake": checkMake, "CheckShift": checkShift,

		"IsNil": func(x any) bool { return dereference(x).IsNil() },
		"Equal": func(x, y any) bool { return dereference(x).Interface() == dereference(y).Interface() },
		"Has":   func(m, key any) bool { return dereference(m).MapIndex(dereference(key)).IsValid() },
		"Panic": func(x any) { panic(dereference(x).Interface()) },
		"New":   allocateCopy, "Extreme": updateMinMax,

		"Range": func(x, key, element any) {
			c.running.iterators[x] = newIterator(dereference(x), dereference(key), dereference(element))
		},
		"Next": func(x any) bool { return c.running.iterators[x]() },

		"Assert": func(source string) { c.running.assertion = &rt.Assertion{Source: source} },
		"Check":  func(ok bool, message []any) { c.running.assertion.Check(ok, message...) },
		"RecordOperand": func(source string, x any, constant bool) {
			c.running.assertion.Operands = append(c.running.assertion.Operands, rt.Operand{Source: source, Value: dereference(x).Interface(), Constant: constant})
		},
	})
}

func dereference(pointer any) reflect.Value { return reflect.ValueOf(pointer).Elem() }

func pollCancel() {
	rt.PollRequested()
	rt.PollPending()
}

func allocateCopy(pointer, value any) {
	dereference(pointer).Set(reflect.New(dereference(value).Type()))
	dereference(pointer).Elem().Set(dereference(value))
}

func updateMinMax(result, x any, isMax bool) {
	a := dereference(result).Float()
	b := dereference(x).Float()
	if isMax {
		dereference(result).SetFloat(max(a, b))
	} else {
		dereference(result).SetFloat(min(a, b))
	}
}

// newIterator returns a function that sets the next key and element of x, if there are any.
func newIterator(x, key, element reflect.Value) func() bool {
	if x.Kind() == reflect.Map {
		entries := x.MapRange()
		return func() bool {
			hasMore := entries.Next()
			if hasMore {
				key.SetIterKey(entries)
				element.SetIterValue(entries)
			}
			return hasMore
		}
	}
	next := 0
	return func() bool {
		if float64(next) >= getIterationCount(x) {
			return false
		}
		key.Set(reflect.ValueOf(next).Convert(key.Type()))
		width := 1
		switch x.Kind() {
		case reflect.String:
			var r rune
			r, width = utf8.DecodeRuneInString(x.String()[next:])
			element.SetInt(int64(r))
		case reflect.Slice, reflect.Array:
			element.Set(x.Index(next))
		}
		next += width
		return true
	}
}

// Each check performs the same operation on a value of the same shape, so that the runtime raises the
// panic.

var nilPointer *int

func checkNil(x any) {
	if dereference(x).IsNil() {
		_ = *nilPointer
	}
}

func checkShift(count int64) { _ = 1 << count }

func checkIndex(x any, i int) { _ = make([]struct{}, dereference(x).Len())[i] }

func checkSlice(x any, low, high int) {
	switch v := dereference(x); {
	case v.Kind() == reflect.String:
		_ = v.String()[low:high]
	case v.Kind() == reflect.Array && (high < 0 || high > v.Len()):
		_ = string(make([]byte, v.Len()))[low:high] // this panic message reports the length, not the capacity
	default:
		_ = make([]struct{}, v.Cap())[low:high]
	}
}

func checkSlice3(x any, low, high, limit int) {
	_ = make([]struct{}, dereference(x).Cap())[low:high:limit]
}

func checkMake(slice any, length, capacity int) {
	const maxBytes = 1 << 48
	size := float64(dereference(slice).Type().Elem().Size())
	if float64(length)*size > maxBytes {
		length = -1
	}
	if float64(capacity)*size > maxBytes {
		capacity = -1
	}
	_ = make([]struct{}, length, capacity)
}
