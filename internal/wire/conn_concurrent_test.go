package wire

import (
	"context"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newConnPair returns two connected ends that are not yet serving, and a function that disconnects them.
func newConnPair(t *testing.T) (client, server *Conn, disconnect func()) {
	clientInput, serverOutput := io.Pipe()
	serverInput, clientOutput := io.Pipe()
	disconnect = func() {
		assert.NoError(t, serverOutput.Close())
		assert.NoError(t, clientOutput.Close())
	}
	t.Cleanup(disconnect)
	return NewConn(clientInput, clientOutput), NewConn(serverInput, serverOutput), disconnect
}

const callerCount = 32

func TestConcurrentNestedCallsGetTheirOwnReplies(t *testing.T) {
	const outer, inner Op[int, int] = "outer", "inner"
	client, server, _ := newConnPair(t)
	var barrier sync.WaitGroup
	barrier.Add(callerCount)
	server.Handle(outer, func(ctx context.Context, value int) (int, error) {
		// No handler continues until all calls are in progress.
		barrier.Done()
		barrier.Wait()
		return server.Call(ctx, inner, value+1)
	})
	client.Handle(inner, func(_ context.Context, value int) (int, error) { return 10 * value, nil })
	go client.Serve()
	go server.Serve()

	var callers sync.WaitGroup
	for value := range callerCount {
		callers.Go(func() {
			reply, err := client.Call(t.Context(), outer, value)
			assert.NoError(t, err)
			assert.Equal(t, 10*(value+1), reply)
		})
	}
	callers.Wait()
}

func TestCancellationAndDisconnectEndConcurrentCalls(t *testing.T) {
	const wait Op[int, int] = "wait"
	client, server, disconnect := newConnPair(t)
	var barrier sync.WaitGroup
	barrier.Add(callerCount)
	server.Handle(wait, func(ctx context.Context, value int) (int, error) {
		barrier.Done()
		<-ctx.Done()
		return value, nil
	})
	go client.Serve()
	go server.Serve()

	ctx, cancel := context.WithCancel(t.Context())
	var canceled, disconnected sync.WaitGroup
	for value := range callerCount / 2 {
		canceled.Go(func() {
			reply, err := client.Call(ctx, wait, value)
			assert.NoError(t, err)
			assert.Equal(t, value, reply)
		})
		disconnected.Go(func() {
			_, err := client.Call(t.Context(), wait, value)
			assert.ErrorIs(t, err, ErrClosed, "the cancellation of another call must not end this one")
		})
	}
	barrier.Wait()
	cancel()
	canceled.Wait()
	disconnect()
	disconnected.Wait()
}

func TestConcurrentPostsKeepEachSendersOrder(t *testing.T) {
	type post struct{ Sender, Index int }
	const (
		record    Op[post, None] = "record"
		flush     Op[None, None] = "flush"
		postCount                = 50
	)
	client, server, _ := newConnPair(t)
	var received [callerCount]int // posts are handled one at a time, so it needs no lock
	server.Handle(record, func(_ context.Context, p post) (None, error) {
		assert.Equal(t, received[p.Sender], p.Index)
		received[p.Sender]++
		return None{}, nil
	})
	server.Handle(flush, func(context.Context, None) (None, error) { return None{}, nil })
	go client.Serve()
	go server.Serve()

	var senders sync.WaitGroup
	for sender := range callerCount {
		senders.Go(func() {
			for index := range postCount {
				client.Post(record, post{sender, index})
			}
		})
	}
	senders.Wait()
	_, err := client.Call(t.Context(), flush, None{})
	require.NoError(t, err)
	for _, count := range received {
		assert.Equal(t, postCount, count)
	}
}
