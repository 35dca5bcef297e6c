package goruntime

import "unsafe"

// Channel is the state of a channel, apart from its lock and its waiting goroutines.
type Channel struct {
	// Fields are the memory of the length, the closed flag and the two buffer indexes.
	Fields   [4][]byte
	Buffer   unsafe.Pointer
	Capacity int
	// Timer is the address of the time.Timer or time.Ticker that sends on the channel, or nil.
	Timer unsafe.Pointer
}

// GetChannel returns the state of the non-nil channel.
func GetChannel(channel unsafe.Pointer) Channel {
	header := (*channelHeader)(channel)
	var timer unsafe.Pointer
	if header.timer != nil {
		timer = unsafe.Add(header.timer, -int(unsafe.Offsetof(timerHeader{}.timer)))
	}
	return Channel{
		Fields: [4][]byte{getBytes(&header.qcount), getBytes(&header.closed), getBytes(&header.sendx), getBytes(&header.recvx)},
		Buffer: header.buf, Capacity: int(header.dataqsiz), Timer: timer,
	}
}

func getBytes[T any](pointer *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(pointer)), unsafe.Sizeof(*pointer))
}

// IsMapBeingWritten reports whether a goroutine is inside a write to the non-nil map m. Any other
// access is then a fatal error.
func IsMapBeingWritten(m unsafe.Pointer) bool { return (*mapHeader)(m).writing != 0 }
