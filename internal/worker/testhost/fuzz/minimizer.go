package fuzz

import (
	"reflect"
	"slices"
)

// minimizeFailure simplifies the values of input, which has failed, until none can be simplified. It
// stores each smaller failing input in e.failure.
func (e *Engine) minimizeFailure(input Input) {
	e.failure.Store(&input)
	for hasChanged := true; hasChanged; {
		hasChanged = false
		for index := range input {
			e.minimizeValue(e.GetFailure()[index], func(value any) bool {
				candidate := slices.Clone(e.GetFailure())
				candidate[index] = value
				if e.ShouldStopMinimizing() || !e.executeInput(candidate) {
					return false
				}
				e.failure.Store(&candidate)
				hasChanged = true
				return true
			})
		}
	}
}

// minimizeValue calls tryValue with values that are simpler than value. tryValue reports whether the
// input still fails.
func (e *Engine) minimizeValue(value any, tryValue func(any) bool) {
	switch value := value.(type) {
	case string:
		e.minimizeBytes([]byte(value), func(data []byte) bool { return tryValue(string(data)) })
	case []byte:
		e.minimizeBytes(value, func(data []byte) bool { return tryValue(data) })
	default:
		minimizeScalar(reflect.ValueOf(value), tryValue)
	}
}

// minimizeBytes deletes ranges of decreasing length, and then replaces unprintable bytes with '0'.
func (e *Engine) minimizeBytes(data []byte, tryBytes func([]byte) bool) {
	for length := len(data); length > 0; length /= 2 {
		for start := 0; start+length <= len(data) && !e.ShouldStopMinimizing(); {
			if candidate := slices.Concat(data[:start], data[start+length:]); tryBytes(candidate) {
				data = candidate
			} else {
				start += length
			}
		}
	}
	for index := 0; index < len(data) && !e.ShouldStopMinimizing(); index++ {
		if data[index] >= ' ' && data[index] <= '~' {
			continue
		}
		candidate := slices.Clone(data)
		candidate[index] = '0'
		if tryBytes(candidate) {
			data = candidate
		}
	}
}

// minimizeScalar tries the zero value. For an integer, it then takes the largest step toward zero,
// of a halving sequence, that still fails.
func minimizeScalar(value reflect.Value, tryValue func(any) bool) {
	if value.IsZero() || tryValue(reflect.Zero(value.Type()).Interface()) {
		return
	}
	tryInteger := func(integer any) bool { return tryValue(reflect.ValueOf(integer).Convert(value.Type()).Interface()) }
	switch {
	case value.CanInt():
		stepTowardZero(value.Int(), tryInteger)
	case value.CanUint():
		stepTowardZero(value.Uint(), tryInteger)
	}
}

func stepTowardZero[T int64 | uint64](value T, tryInteger func(any) bool) {
	for step := value / 2; step != 0; step /= 2 {
		if tryInteger(value - step) {
			return
		}
	}
}
