package transport

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A peer that exceeds one of these limits is disconnected. No Jupyter client approaches them.
const (
	maxFrameBytes   = 1<<31 - 1
	maxCommandBytes = 64 << 10
	maxFrameCount   = 1 << 16
)

// typicalFrameCount covers a Jupyter message with one routing frame.
const typicalFrameCount = 7

// Message is one multipart message.
type Message struct {
	Frames [][]byte
	// Excess is non-nil if the message exceeds the size limit. Frames then holds the frames that fit,
	// and Excess reads the bodies of the others. It is valid until the next Receive.
	Excess io.Reader
}

type frameHeader struct {
	more, command bool
	length        int // of the header itself
	size          int // of the body
}

func peekHeader(in *bufio.Reader) (frameHeader, error) {
	const moreFlag, longFlag, commandFlag = 1, 2, 4
	headerBytes, err := in.Peek(2)
	if err != nil {
		return frameHeader{}, err
	}
	flags := headerBytes[0]
	size := uint64(headerBytes[1])
	if flags&longFlag != 0 {
		if headerBytes, err = in.Peek(9); err != nil {
			return frameHeader{}, err
		}
		size = binary.BigEndian.Uint64(headerBytes[1:])
	}
	header := frameHeader{more: flags&moreFlag != 0, command: flags&commandFlag != 0, length: len(headerBytes)}
	if size > maxFrameBytes || (header.command && (size > maxCommandBytes || header.more)) {
		return frameHeader{}, fmt.Errorf("invalid frame of %d bytes with flags %#x", size, flags)
	}
	header.size = int(size)
	return header, nil
}

func readHeader(in *bufio.Reader) (frameHeader, error) {
	header, err := peekHeader(in)
	if err == nil {
		_, err = in.Discard(header.length)
	}
	return header, err
}

type frameReader struct {
	in     *bufio.Reader
	limit  int
	excess *excessReader
}

// readMessage returns the next message. It returns a command as a message of one frame.
func (r *frameReader) readMessage() (message Message, isCommand bool, err error) {
	if r.excess != nil {
		if _, err := io.Copy(io.Discard, r.excess); err != nil {
			return Message{}, false, err
		}
		r.excess = nil
	}
	message.Frames = make([][]byte, 0, typicalFrameCount)
	for remainingBytes := r.limit; len(message.Frames) < maxFrameCount; {
		header, err := readHeader(r.in)
		if err != nil {
			return Message{}, false, err
		}
		if header.command && len(message.Frames) > 0 {
			return Message{}, false, errors.New("unexpected command frame inside a message")
		}
		remainingBytes -= header.size
		if remainingBytes < 0 && !header.command {
			r.excess = &excessReader{in: r.in, frame: header}
			message.Excess = r.excess
			return message, false, nil
		}
		frame := make([]byte, header.size)
		if _, err := io.ReadFull(r.in, frame); err != nil {
			return Message{}, false, err
		}
		message.Frames = append(message.Frames, frame)
		if !header.more {
			return message, header.command, nil
		}
	}
	return Message{}, false, fmt.Errorf("message has more than %d frames", maxFrameCount)
}

// excessReader streams the bodies of a message's remaining frames.
type excessReader struct {
	in    *bufio.Reader
	frame frameHeader // frame.size is the number of unread bytes
}

func (r *excessReader) Read(data []byte) (int, error) {
	for r.frame.size == 0 {
		if !r.frame.more {
			return 0, io.EOF
		}
		header, err := readHeader(r.in)
		if err != nil {
			return 0, err
		}
		r.frame = header
	}
	n, err := r.in.Read(data[:min(len(data), r.frame.size)])
	r.frame.size -= n
	return n, err
}
