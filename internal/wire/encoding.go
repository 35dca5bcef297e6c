package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"
	"unicode/utf8"
)

// Both ends are built from the same source, so the encoding has no names or tags: a struct is the
// sequence of its fields, and a number is a varint. A slice, map or pointer starts with 0 if it is nil,
// and otherwise with 1 + its length. Strings are exact, even if they are not valid UTF-8. An interface
// has a tag, since most hold a string. Other values of interfaces, and times, are JSON.
//
// JSON for all values would take a tenth of a small cell's time, and gob does not preserve nil.

var errTruncated = errors.New("the message is truncated")

var timeType = reflect.TypeFor[time.Time]()

// The tags of an interface.
const (
	jsonTag = iota
	stringTag
)

// An encoder appends values to data, and keeps its last error.
type encoder struct {
	data []byte
	err  error
}

// initialBufferSize holds the request to run a cell of a few lines.
const initialBufferSize = 768

func marshal(value any) ([]byte, error) {
	e := encoder{data: make([]byte, 0, initialBufferSize)}
	e.writeValue(reflect.ValueOf(value))
	return e.data, e.err
}

func (e *encoder) writeUint(n uint64) { e.data = binary.AppendUvarint(e.data, n) }

func (e *encoder) writeString(text string) {
	e.writeUint(uint64(len(text)))
	e.data = append(e.data, text...)
}

func (e *encoder) writeJSON(value any) {
	text, err := json.Marshal(value)
	if err != nil {
		e.err = err
	}
	e.writeString(string(text))
}

func (e *encoder) writeValue(value reflect.Value) {
	switch value.Kind() {
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		e.writeUint(uint64(value.Int()))
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		e.writeUint(value.Uint())
	case reflect.Float32, reflect.Float64:
		e.writeUint(math.Float64bits(value.Float()))
	case reflect.String:
		e.writeString(value.String())
	case reflect.Bool:
		if value.Bool() {
			e.writeUint(1)
		} else {
			e.writeUint(0)
		}
	case reflect.Interface:
		if text, isString := value.Interface().(string); isString && utf8.ValidString(text) {
			e.writeUint(stringTag)
			e.writeString(text)
		} else {
			e.writeUint(jsonTag)
			e.writeJSON(value.Interface())
		}
	case reflect.Struct:
		if value.Type() == timeType {
			e.writeJSON(value.Interface())
			return
		}
		for i := range value.NumField() {
			e.writeValue(value.Field(i))
		}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		e.writeReference(value)
	default:
		e.err = fmt.Errorf("cannot encode a value of type %s", value.Type())
	}
}

// writeReference writes a pointer, a slice or a map.
func (e *encoder) writeReference(value reflect.Value) {
	switch kind := value.Kind(); {
	case value.IsNil():
		e.writeUint(0)
	case kind == reflect.Pointer:
		e.writeUint(1)
		e.writeValue(value.Elem())
	case kind == reflect.Slice:
		e.writeUint(1 + uint64(value.Len()))
		if value.Type().Elem().Kind() == reflect.Uint8 {
			e.data = append(e.data, value.Bytes()...)
			return
		}
		for i := range value.Len() {
			e.writeValue(value.Index(i))
		}
	default:
		e.writeUint(1 + uint64(value.Len()))
		for key, element := range value.Seq2() {
			e.writeValue(key)
			e.writeValue(element)
		}
	}
}

// A decoder consumes data, and keeps its last error. After an error it reads zeros.
type decoder struct {
	data []byte
	err  error
}

// unmarshal fills *pointer, which must be zero. Its byte slices share memory with data.
func unmarshal(data []byte, pointer any) error {
	d := decoder{data: data}
	d.readValue(reflect.ValueOf(pointer).Elem())
	return d.err
}

func (d *decoder) fail(err error) {
	d.err = err
	d.data = nil
}

func (d *decoder) readUint() uint64 {
	n, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.fail(errTruncated)
		return 0
	}
	d.data = d.data[size:]
	return n
}

// checkLength returns length if that many elements, of at least a byte each, can follow.
func (d *decoder) checkLength(length uint64) int {
	if length > uint64(len(d.data)) {
		d.fail(errTruncated)
		return 0
	}
	return int(length)
}

func (d *decoder) readBytes(length uint64) []byte {
	end := d.checkLength(length)
	bytes := d.data[:end:end]
	d.data = d.data[end:]
	return bytes
}

func (d *decoder) readJSON(value reflect.Value) {
	if err := json.Unmarshal(d.readBytes(d.readUint()), value.Addr().Interface()); err != nil {
		d.fail(err)
	}
}

func (d *decoder) readValue(value reflect.Value) {
	switch value.Kind() {
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		value.SetInt(int64(d.readUint()))
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		value.SetUint(d.readUint())
	case reflect.Float32, reflect.Float64:
		value.SetFloat(math.Float64frombits(d.readUint()))
	case reflect.String:
		value.SetString(string(d.readBytes(d.readUint())))
	case reflect.Bool:
		value.SetBool(d.readUint() != 0)
	case reflect.Interface:
		if d.readUint() == stringTag {
			value.Set(reflect.ValueOf(string(d.readBytes(d.readUint()))))
		} else {
			d.readJSON(value)
		}
	case reflect.Struct:
		if value.Type() == timeType {
			d.readJSON(value)
			return
		}
		for i := range value.NumField() {
			d.readValue(value.Field(i))
		}
	default:
		if prefix := d.readUint(); prefix > 0 {
			d.readReference(value, prefix-1)
		}
	}
}

// readReference reads a pointer, or a slice or a map of the given length.
func (d *decoder) readReference(value reflect.Value, length uint64) {
	switch typ := value.Type(); {
	case typ.Kind() == reflect.Pointer:
		value.Set(reflect.New(typ.Elem()))
		d.readValue(value.Elem())
	case typ.Kind() == reflect.Map:
		value.Set(reflect.MakeMap(typ))
		for range d.checkLength(length) {
			key := reflect.New(typ.Key()).Elem()
			element := reflect.New(typ.Elem()).Elem()
			d.readValue(key)
			d.readValue(element)
			value.SetMapIndex(key, element)
		}
	case typ.Elem().Kind() == reflect.Uint8:
		value.SetBytes(d.readBytes(length))
	default:
		count := d.checkLength(length)
		value.Set(reflect.MakeSlice(typ, count, count))
		for i := range count {
			d.readValue(value.Index(i))
		}
	}
}
