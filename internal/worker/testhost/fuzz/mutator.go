package fuzz

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"
)

// maxValueBytes limits the length to which mutations extend a string or byte slice.
const maxValueBytes = 64 << 10

var specialFloats = []float64{
	0, math.Copysign(0, -1), 1, -1, 0.5, math.NaN(), math.Inf(1), math.Inf(-1),
	math.MaxFloat32, math.MaxFloat64, math.SmallestNonzeroFloat32, math.SmallestNonzeroFloat64,
}

var specialStrings = []string{"\x00", "\xff", "\n", "\r\n", " ", "\"", "\\", "-", "0", "é", "世", "😀", "\uFFFD", "9223372036854775808"}

type mutator struct {
	random *random
	// scratch is the reused memory in which a string or byte slice is mutated.
	scratch []byte
}

// substitution is a pair of operands of one comparison. The zero value is no substitution.
type substitution struct{ from, to any }

// mutateInput returns the input of entry after one mutation.
func (m mutator) mutateInput(entry corpusEntry) *Input {
	// One allocation holds both the slice and a short list of values.
	storage := &struct {
		input  Input
		values [1]any
	}{}
	input := append(storage.values[:0], entry.input...)
	index := m.random.IntN(len(input))
	input[index] = m.mutateValue(input[index], m.chooseSubstitution(entry.comparisons))
	storage.input = input
	return &storage.input
}

func chooseElement[T any](m mutator, elements []T) T { return elements[m.random.IntN(len(elements))] }

// chooseSubstitution returns two adjacent operands of one of comparisons, in either order. Half the time it returns
// no substitution.
func (m mutator) chooseSubstitution(comparisons []comparison) substitution {
	if len(comparisons) == 0 || m.random.IntN(2) == 0 {
		return substitution{}
	}
	operands := chooseElement(m, comparisons)
	index := len(operands) - 1
	if m.random.IntN(2) == 0 {
		index = m.random.IntN(len(operands))
	}
	previous := max(0, index-1)
	if m.random.IntN(4) == 0 {
		return substitution{operands[index], operands[previous]}
	}
	return substitution{operands[previous], operands[index]}
}

// mutateValue returns a new value of the same type. It applies operands if their type permits.
func (m mutator) mutateValue(value any, operands substitution) any {
	switch value := value.(type) {
	case bool:
		return !value
	case string:
		return string(m.mutateBytes(append(m.scratch, value...), operands))
	case []byte:
		return append([]byte{}, m.mutateBytes(append(m.scratch, value...), operands)...)
	}
	valueType := reflect.TypeOf(value)
	var mutated any
	switch number := normalizeOperand(value).(type) {
	case uint64:
		mutated = m.mutateInteger(number, valueType.Bits(), operands)
	case float64:
		mutated = m.mutateFloat(number, operands)
	}
	return reflect.ValueOf(mutated).Convert(valueType).Interface()
}

// chooseOffset returns 0, or sometimes 1 or -1, which satisfies a strict inequality.
func (m mutator) chooseOffset() int { return chooseElement(m, []int{0, 0, 0, 1, -1}) }

func (m mutator) mutateInteger(value uint64, bitCount int, operands substitution) uint64 {
	if to, isInteger := operands.to.(uint64); isInteger {
		to += uint64(m.chooseOffset())
		from, hasFrom := operands.from.(uint64)
		switch choice := m.random.IntN(6); {
		case !hasFrom || choice < 2:
			return to
		case choice == 2: // the operand may be the value plus a constant
			return value + to - from
		case choice == 3: // or the value under a mask
			return value ^ from ^ to
		default: // or a bit field of the value
			return value ^ (from^to)<<m.random.IntN(bitCount)
		}
	}
	switch m.random.IntN(6) {
	case 0:
		return value ^ 1<<m.random.IntN(bitCount)
	case 1:
		return 1<<m.random.IntN(bitCount+1) - uint64(m.random.IntN(2)) // includes the limits of the type
	case 2:
		return -value
	case 3:
		return m.random.Uint64() >> m.random.IntN(64)
	}
	return value + uint64(m.random.IntN(33)-16)
}

func (m mutator) mutateFloat(value float64, operands substitution) float64 {
	switch to := operands.to.(type) {
	case float64:
		return to + float64(m.chooseOffset())*m.random.Float64()
	case uint64:
		return float64(int64(to))
	}
	switch m.random.IntN(5) {
	case 0:
		return chooseElement(m, specialFloats)
	case 1:
		return math.Float64frombits(math.Float64bits(value) ^ 1<<m.random.IntN(64))
	case 2:
		return value * m.random.NormFloat64() * 4
	case 3:
		return m.random.NormFloat64() * 100
	}
	return value + float64(m.random.IntN(33)-16)
}

// mutateBytes returns a mutation of data, whose memory it may reuse.
func (m mutator) mutateBytes(data []byte, operands substitution) []byte {
	maxLength := max(len(data), maxValueBytes)
	switch to := operands.to.(type) {
	case string:
		from, _ := operands.from.(string)
		data = m.replaceBytes(data, []byte(from), []byte(to))
	case uint64:
		from, _ := operands.from.(uint64)
		data = m.replaceInteger(data, from, to+uint64(m.chooseOffset()))
	case float64:
		from, _ := operands.from.(float64)
		data = m.replaceBytes(data, strconv.AppendFloat(nil, from, 'g', -1, 64), strconv.AppendFloat(nil, to, 'g', -1, 64))
	default:
		data = m.editBytes(data)
	}
	return data[:min(len(data), maxLength)]
}

// replaceBytes replaces an occurrence of from with to. Without one, it writes to at some index.
func (m mutator) replaceBytes(data, from, to []byte) []byte {
	start := chooseElement(m, []int{0, len(data), m.random.IntN(len(data) + 1)})
	index := bytes.Index(data[start:], from)
	if index < 0 {
		index = bytes.Index(data, from) - start
	}
	if start+index >= 0 && m.random.IntN(8) > 0 {
		return slices.Replace(data, start+index, start+index+len(from), to...)
	}
	overwrittenCount := m.random.IntN(2) * min(len(to), len(data)-start)
	return slices.Replace(data, start, start+overwrittenCount, to...)
}

// replaceInteger treats from and to as the length of data, or as numbers in one encoding.
func (m mutator) replaceInteger(data []byte, from, to uint64) []byte {
	if from == uint64(len(data)) && to <= maxValueBytes && m.random.IntN(2) == 0 {
		for len(data) < int(to) {
			data = append(data, m.chooseByte())
		}
		return data[:to]
	}
	var fromBuffer, toBuffer [len("-9223372036854775808")]byte
	switch m.random.IntN(6) {
	case 0:
		return m.replaceBytes(data, strconv.AppendInt(fromBuffer[:0], int64(from), 10), strconv.AppendInt(toBuffer[:0], int64(to), 10))
	case 1:
		return m.replaceBytes(data, utf8.AppendRune(fromBuffer[:0], rune(from)), utf8.AppendRune(toBuffer[:0], rune(to)))
	}
	width := 1 << m.random.IntN(4)
	if max(from, to) <= math.MaxUint8 && m.random.IntN(2) == 0 {
		width = 1
	}
	fromBytes := binary.LittleEndian.AppendUint64(fromBuffer[:0], from)[:width]
	toBytes := binary.LittleEndian.AppendUint64(toBuffer[:0], to)[:width]
	if m.random.IntN(2) == 0 {
		slices.Reverse(fromBytes)
		slices.Reverse(toBytes)
	}
	return m.replaceBytes(data, fromBytes, toBytes)
}

// chooseByte returns a random byte, more often than not a printable one.
func (m mutator) chooseByte() byte {
	if m.random.IntN(2) == 0 {
		return byte(' ' + m.random.IntN('~'-' '+1))
	}
	return byte(m.random.Uint64())
}

// editBytes applies one random edit to data.
func (m mutator) editBytes(data []byte) []byte {
	insertionIndex := m.random.IntN(len(data) + 1)
	if len(data) == 0 || m.random.IntN(4) == 0 {
		if m.random.IntN(4) == 0 {
			return slices.Insert(data, insertionIndex, []byte(chooseElement(m, specialStrings))...)
		}
		return slices.Insert(data, insertionIndex, m.chooseByte())
	}
	start := m.random.IntN(len(data))
	end := start + 1 + m.random.IntN(1+m.random.IntN(len(data)-start))
	switch m.random.IntN(7) {
	case 0, 1:
		return slices.Delete(data, start, end)
	case 2:
		return slices.Insert(data, insertionIndex, slices.Clone(data[start:end])...)
	case 3:
		copy(data[insertionIndex:], data[start:end])
	case 4:
		data[start] = byte(m.mutateInteger(uint64(data[start]), 8, substitution{}))
	default:
		data[start] = m.chooseByte()
	}
	return data
}
