package transport

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/go-zeromq/zmq4"
)

// Router is a ROUTER socket: it addresses peers by identity.
type Router struct{ socket }

// NewRouter serves listener. It calls receive on the reader goroutine of the sending peer.
func NewRouter(listener net.Listener, limits Limits, receive func(identity string, message Message)) *Router {
	r := &Router{}
	r.start(listener, zmq4.Router, limits, func(from *peer, message Message) { receive(from.identity, message) })
	return r
}

// NewEcho serves the listener with a router that sends every message back.
func NewEcho(listener net.Listener, limits Limits) *Router {
	r := &Router{}
	r.start(listener, zmq4.Router, limits, func(from *peer, message Message) {
		if message.Excess == nil {
			from.Send(message.Frames)
		}
	})
	return r
}

// Send queues a message for the newest peer with the identity, if there is one.
func (r *Router) Send(identity string, frames [][]byte) {
	if to, _ := r.findPeer(identity); to != nil {
		to.Send(frames)
	}
}

// WaitForPeer blocks until a peer with this identity is connected. It returns false if ctx is canceled
// first.
func (r *Router) WaitForPeer(ctx context.Context, identity string) bool {
	for {
		found, peerAdded := r.findPeer(identity)
		if found != nil {
			return true
		}
		select {
		case <-peerAdded:
		case <-ctx.Done():
			return false
		}
	}
}

func (r *Router) findPeer(identity string) (found *peer, peerAdded <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range slices.Backward(r.peers) {
		if p.identity == identity {
			return p, nil
		}
	}
	return nil, r.peerAdded
}

// The first byte of a subscriber's message; the topic follows.
const (
	Unsubscribe byte = 0
	Subscribe   byte = 1
)

const (
	maxTopics    = 256
	maxTopicSize = 1024
)

// Publisher is an XPUB socket.
type Publisher struct{ socket }

// NewPublisher serves listener. It replies to each subscription with the message that welcome returns.
func NewPublisher(listener net.Listener, limits Limits, welcome func(topic string) [][]byte) *Publisher {
	p := &Publisher{}
	limits.MaxMessageBytes = 1 + maxTopicSize
	p.start(listener, zmq4.XPub, limits, func(from *peer, message Message) {
		if len(message.Frames) != 1 || len(message.Frames[0]) == 0 {
			return
		}
		action := message.Frames[0][0]
		topic := string(message.Frames[0][1:])
		p.mu.Lock()
		defer p.mu.Unlock()
		switch {
		case action == Subscribe && len(from.topics) < maxTopics:
			from.topics = append(from.topics, topic)
			from.Send(welcome(topic))
		case action == Unsubscribe:
			from.topics = slices.DeleteFunc(from.topics, func(other string) bool { return other == topic })
		}
	})
	return p
}

// Publish queues a message, whose first frame is its topic, for its subscribers. It never blocks.
func (p *Publisher) Publish(frames [][]byte) {
	topic := string(frames[0])
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, to := range p.peers {
		if slices.ContainsFunc(to.topics, func(prefix string) bool { return strings.HasPrefix(topic, prefix) }) {
			to.Send(frames)
		}
	}
}

// CountSubscribers returns the number of peers with at least one subscription.
func (p *Publisher) CountSubscribers() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, peer := range p.peers {
		count += min(len(peer.topics), 1)
	}
	return count
}

// Throttle blocks until the subscribers that are not lagging have drained their queues, or ctx is
// canceled. Call it between large messages.
func (p *Publisher) Throttle(ctx context.Context) {
	for _, subscriber := range p.listPeers() {
		subscriber.throttle(ctx)
	}
}
