// Package instances makes, by reflection, instances of the generic library functions that yaegi
// lacks or cannot instantiate.
package instances

import (
	"cmp"
	"reflect"
	"slices"
	"sort"
)

type values = []reflect.Value

// call is one call of an instance.
type call struct {
	signature reflect.Type
	args      values
}

// IsSupported reports whether Instantiate implements a function, such as "slices.Sort".
func IsSupported(name string) bool { return functions[name] != nil }

// Instantiate sets the function that pointer points to.
func Instantiate(name string, pointer any) {
	fn := reflect.ValueOf(pointer).Elem()
	fn.Set(reflect.MakeFunc(fn.Type(), func(args values) values { return functions[name](call{fn.Type(), args}) }))
}

// A function and its Func variant share an implementation: compare and areEqual use the callback if
// there is one.
var functions = map[string]func(call) values{
	"slices.Sort": sortInPlace, "slices.SortFunc": sortInPlace, "slices.SortStableFunc": sortStable,
	"slices.IsSorted": isSorted, "slices.IsSortedFunc": isSorted,
	"slices.Min": findMin, "slices.MinFunc": findMin, "slices.Max": findMax, "slices.MaxFunc": findMax,
	"slices.BinarySearch": binarySearch, "slices.BinarySearchFunc": binarySearch,
	"slices.Sorted": collectSorted, "slices.SortedFunc": collectSorted, "slices.Collect": collect, "slices.Values": yieldValues,
	"slices.IndexFunc": indexFunc, "slices.ContainsFunc": containsFunc, "slices.Equal": equal, "slices.EqualFunc": equal,
	"slices.Compare": compareAll, "slices.CompareFunc": compareAll, "slices.Compact": compact, "slices.CompactFunc": compact,
	"slices.Delete": deleteRange, "slices.DeleteFunc": deleteFunc, "slices.Insert": insert, "slices.Reverse": reverse,
	"slices.Clone": cloneSlice, "slices.Concat": concat, "cmp.Or": findFirstNonZero,
	"maps.Copy": copyMap, "maps.DeleteFunc": deleteFromMap, "maps.Equal": equalMaps, "maps.EqualFunc": equalMaps,
	"maps.Clone": cloneMap, "maps.Keys": yieldKeys, "maps.Values": yieldValues,
}

func (c call) compare(a, b reflect.Value) int {
	switch last := len(c.args) - 1; {
	case last > 0 && c.args[last].Kind() == reflect.Func:
		return int(c.args[last].Call(values{a, b})[0].Int())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	}
	return cmp.Compare(a.String(), b.String())
}

// copyElements returns copies of the elements of argument arg, a slice or an iterator.
func (c call) copyElements(arg int) (elements values) {
	add := func(element reflect.Value) {
		elements = append(elements, reflect.New(element.Type()).Elem())
		elements[len(elements)-1].Set(element)
	}
	if c.args[arg].Kind() == reflect.Func {
		for element := range c.args[arg].Seq() {
			add(element)
		}
		return elements
	}
	for _, element := range c.args[arg].Seq2() {
		add(element)
	}
	return elements
}

func (c call) sortWith(apply func(values, func(a, b reflect.Value) int)) values {
	elements := c.copyElements(0)
	apply(elements, c.compare)
	c.replaceElements(elements)
	return nil
}

func sortInPlace(c call) values { return c.sortWith(slices.SortFunc) }
func sortStable(c call) values  { return c.sortWith(slices.SortStableFunc) }
func findMin(c call) values     { return c.findExtremum(slices.MinFunc) }
func findMax(c call) values     { return c.findExtremum(slices.MaxFunc) }

func (c call) findExtremum(apply func(values, func(a, b reflect.Value) int) reflect.Value) values {
	elements := c.copyElements(0)
	for _, element := range elements {
		if len(c.args) == 1 && !element.Equal(element) { // a NaN propagates
			return values{element}
		}
	}
	return values{apply(elements, c.compare)}
}

func isSorted(c call) values { return wrapResult(slices.IsSortedFunc(c.copyElements(0), c.compare)) }

func binarySearch(c call) values {
	slice := c.args[0]
	target := c.args[1]
	index, found := sort.Find(slice.Len(), func(i int) int { return -c.compare(slice.Index(i), target) })
	return values{reflect.ValueOf(index), reflect.ValueOf(found)}
}

func collect(c call) values {
	return values{reflect.Append(reflect.Zero(c.signature.Out(0)), c.copyElements(0)...)}
}

func collectSorted(c call) values {
	c.args[0] = collect(c)[0]
	sortInPlace(c)
	return values{c.args[0]}
}

// newIterator yields the keys (0) or the values (1) of the first argument.
func (c call) newIterator(part int) values {
	from := reflect.ValueOf(c.args[0].Interface()) // the argument may be one of yaegi's variables
	return values{reflect.MakeFunc(c.signature.Out(0), func(yield values) values {
		for key, value := range from.Seq2() {
			if !yield[0].Call(values{key, value}[part : part+1])[0].Bool() {
				break
			}
		}
		return nil
	})}
}

func yieldKeys(c call) values   { return c.newIterator(0) }
func yieldValues(c call) values { return c.newIterator(1) }
