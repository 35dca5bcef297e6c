package instances

import (
	"reflect"
	"slices"
)

func wrapResult(result any) values { return values{reflect.ValueOf(result)} }

// callPredicate calls the last argument, a predicate.
func (c call) callPredicate(args ...reflect.Value) bool {
	return c.args[len(c.args)-1].Call(args)[0].Bool()
}

func (c call) matches(element reflect.Value) bool { return c.callPredicate(element) }

func (c call) areEqual(a, b reflect.Value) bool {
	if c.args[len(c.args)-1].Kind() == reflect.Func {
		return c.callPredicate(a, b)
	}
	return a.Equal(b)
}

// replaceElements returns the first argument with its elements replaced, reusing its array if the
// capacity suffices.
func (c call) replaceElements(elements values) values {
	slice := c.args[0]
	if len(elements) < slice.Len() {
		slice.Slice(len(elements), slice.Len()).Clear()
	}
	if len(elements) > slice.Cap() {
		return values{reflect.Append(slice.Slice3(0, 0, 0), elements...)}
	}
	return values{reflect.Append(slice.Slice(0, 0), elements...)}
}

func indexFunc(c call) values { return wrapResult(slices.IndexFunc(c.copyElements(0), c.matches)) }
func containsFunc(c call) values {
	return wrapResult(slices.ContainsFunc(c.copyElements(0), c.matches))
}
func equal(c call) values {
	return wrapResult(slices.EqualFunc(c.copyElements(0), c.copyElements(1), c.areEqual))
}
func compareAll(c call) values {
	return wrapResult(slices.CompareFunc(c.copyElements(0), c.copyElements(1), c.compare))
}
func compact(c call) values {
	return c.replaceElements(slices.CompactFunc(c.copyElements(0), c.areEqual))
}
func deleteFunc(c call) values {
	return c.replaceElements(slices.DeleteFunc(c.copyElements(0), c.matches))
}

func deleteRange(c call) values {
	return c.replaceElements(slices.Delete(slices.Clip(c.copyElements(0)), int(c.args[1].Int()), int(c.args[2].Int())))
}

func insert(c call) values {
	return c.replaceElements(slices.Insert(slices.Clip(c.copyElements(0)), int(c.args[1].Int()), c.copyElements(2)...))
}

func reverse(c call) values {
	elements := c.copyElements(0)
	slices.Reverse(elements)
	c.replaceElements(elements)
	return nil
}

func cloneSlice(c call) values {
	return values{reflect.AppendSlice(c.args[0].Slice3(0, 0, 0), c.args[0])}
}

func concat(c call) values {
	result := reflect.Zero(c.signature.Out(0))
	for _, part := range c.copyElements(0) {
		result = reflect.AppendSlice(result, part)
	}
	return values{result}
}

func findFirstNonZero(c call) values {
	zero := reflect.Zero(c.signature.Out(0))
	for _, element := range c.copyElements(0) {
		if !element.Equal(zero) {
			return values{element}
		}
	}
	return values{zero}
}

func cloneMap(c call) values {
	if c.args[0].IsNil() {
		return values{c.args[0]}
	}
	clone := reflect.MakeMap(c.args[0].Type())
	copyMap(call{args: values{clone, c.args[0]}})
	return values{clone}
}

func copyMap(c call) values {
	for key, value := range c.args[1].Seq2() {
		c.args[0].SetMapIndex(key, value)
	}
	return nil
}

func deleteFromMap(c call) values {
	for key, value := range c.args[0].Seq2() {
		if c.callPredicate(key, value) {
			c.args[0].SetMapIndex(key, reflect.Value{})
		}
	}
	return nil
}

func equalMaps(c call) values {
	for key, value := range c.args[0].Seq2() {
		if other := c.args[1].MapIndex(key); !other.IsValid() || !c.areEqual(value, other) {
			return wrapResult(false)
		}
	}
	return wrapResult(c.args[0].Len() == c.args[1].Len())
}

// Clear is the built-in clear.
func Clear(container any) { reflect.ValueOf(container).Clear() }
