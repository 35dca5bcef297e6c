package fuzz

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/rt"
)

const (
	// maxSiteOperands limits the operands that are kept for one comparison in the source. The last
	// ones are kept, since a loop usually ends at a mismatch.
	maxSiteOperands = 128
	// maxLookupKeys limits the keys that one lookup in a map or a slice reports.
	maxLookupKeys = 32
	// maxOperandBytes limits the length of a string operand.
	maxOperandBytes = 1024
)

// comparison is the sequence of operands at one site, in which operands that were compared are
// adjacent. Each is a uint64, a float64 or a string.
type comparison []any

// traceComparisons returns the comparisons that run executes, ordered by site.
func traceComparisons(run func()) (comparisons []comparison) {
	var mu sync.Mutex
	bySite := map[uint16]comparison{}
	// A map or a slice is followed by the operand that is looked up in it, which counts as compared with each key.
	lookupKeys := map[uint16][]any{}
	traceOperand := func(site uint16, operand any) {
		mu.Lock()
		defer mu.Unlock()
		if value := reflect.ValueOf(operand); value.Kind() == reflect.Map || (value.Kind() == reflect.Slice && !isByteSequence(value)) {
			lookupKeys[site] = sampleKeys(value)
			return
		}
		operand = normalizeOperand(operand)
		if operand == nil {
			return
		}
		operands := bySite[site]
		for _, key := range lookupKeys[site] {
			operands = append(operands, operand, key)
		}
		if len(lookupKeys[site]) == 0 {
			operands = append(operands, operand)
		}
		bySite[site] = operands[max(0, len(operands)-maxSiteOperands+1)&^1:]
	}
	rt.OperandTracer.Store(&traceOperand)
	run()
	rt.OperandTracer.Store(nil)

	mu.Lock()
	defer mu.Unlock()
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		comparisons = append(comparisons, slices.Clone(bySite[site]))
	}
	return comparisons
}

// sampleKeys returns some normalized keys of a map, or elements of a slice.
func sampleKeys(collection reflect.Value) (keys []any) {
	visitedCount := 0
	for key, element := range collection.Seq2() {
		if collection.Kind() == reflect.Slice {
			key = element
		}
		if normalized := normalizeOperand(key.Interface()); normalized != nil {
			keys = append(keys, normalized)
		}
		visitedCount++
		if visitedCount == maxLookupKeys {
			break
		}
	}
	return keys
}

func isByteSequence(value reflect.Value) bool {
	return (value.Kind() == reflect.Slice || value.Kind() == reflect.Array) && value.Type().Elem().Kind() == reflect.Uint8
}

// normalizeOperand converts an integer to uint64, a float to float64, and a string or a byte slice or array to
// string. It returns nil for any other operand, which a type parameter permits.
func normalizeOperand(operand any) any {
	switch value := reflect.ValueOf(operand); {
	case value.CanInt():
		return uint64(value.Int())
	case value.CanUint():
		return value.Uint()
	case value.CanFloat():
		return value.Float()
	case value.Kind() == reflect.String:
		return strings.Clone(value.String()[:min(value.Len(), maxOperandBytes)])
	case isByteSequence(value):
		if value.Kind() == reflect.Array { // Bytes requires an addressable one
			addressable := reflect.New(value.Type()).Elem()
			addressable.Set(value)
			value = addressable
		}
		return string(value.Bytes()[:min(value.Len(), maxOperandBytes)])
	}
	return nil
}
