package message

import (
	"errors"
	"sync"
	"time"
	"unique"
)

// ErrReplay is the error for a message that was, or may have been, received before.
var ErrReplay = errors.New("replayed message")

type digest [16]byte

type seenMessage struct {
	digest    digest
	session   unique.Handle[string]
	timestamp int64
}

// ReplayGuard accepts each message once, in bounded memory. It keeps the digests of recent messages in
// a FIFO cache. Evicting one raises its session's minimum timestamp, and messages that are not newer
// are rejected. Timestamps are compared within a session, so the clients' clocks may differ.
type ReplayGuard struct {
	capacity int

	mu                 sync.Mutex // guards the fields below
	seen               map[digest]struct{}
	order              []seenMessage // the messages in seen that have a timestamp; the others are never evicted
	minTimestamps      map[unique.Handle[string]]int64
	globalMinTimestamp int64 // the maximum of the entries evicted from minTimestamps
}

// NewReplayGuard returns a guard that stores up to capacity messages and capacity sessions.
func NewReplayGuard(capacity int) *ReplayGuard {
	return &ReplayGuard{capacity: capacity, seen: map[digest]struct{}{}, minTimestamps: map[unique.Handle[string]]int64{}}
}

// Accept records m. It returns an error if m may be a replay.
func (g *ReplayGuard) Accept(m *Message) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, seen := g.seen[m.digest]; seen {
		return ErrReplay
	}
	date, err := time.Parse(time.RFC3339Nano, m.Date)
	if err != nil || date.UnixMicro() <= 0 {
		if len(g.seen)-len(g.order) >= g.capacity {
			return errors.New("cannot detect replays: too many messages without a date")
		}
		g.seen[m.digest] = struct{}{}
		return nil
	}
	latest := seenMessage{m.digest, unique.Make(m.Session), date.UnixMicro()}
	if latest.timestamp <= max(g.globalMinTimestamp, g.minTimestamps[latest.session]) {
		return ErrReplay
	}
	g.seen[m.digest] = struct{}{}
	g.order = append(g.order, latest)
	if len(g.order) > g.capacity {
		g.evictOldest()
	}
	return nil
}

func (g *ReplayGuard) evictOldest() {
	oldest := g.order[0]
	g.order = g.order[1:]
	delete(g.seen, oldest.digest)
	g.minTimestamps[oldest.session] = max(g.minTimestamps[oldest.session], oldest.timestamp)
	if len(g.minTimestamps) > g.capacity {
		for _, minTimestamp := range g.minTimestamps {
			g.globalMinTimestamp = max(g.globalMinTimestamp, minTimestamp)
		}
		clear(g.minTimestamps)
	}
}
