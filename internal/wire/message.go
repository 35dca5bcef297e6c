package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"reflect"
)

// message is a request if Op is set, a cancellation if Cancel is true, and otherwise a reply.
type message struct {
	ID     uint64
	Op     string
	Cancel bool
	Error  string
	Body   []byte
}

// A frame is frameMagic, the length of a message in 8 bytes, and the message. The magic detects other
// data, such as that of notebook code that writes to an arbitrary descriptor.
const (
	frameMagic      = "\xfewire"
	frameHeaderSize = len(frameMagic) + 8
)

func (m message) encode() []byte {
	e := encoder{data: make([]byte, frameHeaderSize, 64+len(m.Body))}
	e.writeValue(reflect.ValueOf(m))
	copy(e.data, frameMagic)
	binary.BigEndian.PutUint64(e.data[len(frameMagic):], uint64(len(e.data)-frameHeaderSize))
	return e.data
}

func readMessage(reader io.Reader) (m message, err error) {
	header := make([]byte, frameHeaderSize)
	if _, err := io.ReadFull(reader, header); err != nil {
		return m, err
	}
	if string(header[:len(frameMagic)]) != frameMagic {
		return m, errors.New("the frame does not start with frameMagic")
	}
	data := make([]byte, binary.BigEndian.Uint64(header[len(frameMagic):]))
	if _, err := io.ReadFull(reader, data); err != nil {
		return m, err
	}
	err = unmarshal(data, &m)
	return m, err
}
