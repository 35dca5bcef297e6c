package kernel

import (
	"cmp"
	"context"
	"io"
	"time"

	"gotestcell/kernel/message"
)

const (
	// stdinConnectTimeout bounds the wait for a client that allows prompts to connect to the stdin
	// socket.
	stdinConnectTimeout = 2 * time.Second
	// endOfInput is what consoles send for Ctrl-D.
	endOfInput = "\x04"
)

// promptState serializes input requests, so that each reply has one possible recipient.
type promptState struct {
	semaphore chan struct{}
	replies   chan *request
}

func (p *promptState) deliver(r *request) {
	if r.Type != "input_reply" {
		return
	}
	select {
	case p.replies <- r:
	default: // no prompt is reading, and the buffer is full
	}
}

// requestInput sends an input_request with the prompt text to the client that sent r, and waits for
// the reply.
func (s *Server) requestInput(ctx context.Context, r *request, text string) (string, error) {
	select {
	case s.prompts.semaphore <- struct{}{}:
		defer func() { <-s.prompts.semaphore }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	connectCtx, cancel := context.WithTimeout(ctx, stdinConnectTimeout)
	defer cancel()
	if !s.stdin.WaitForPeer(connectCtx, r.identity) {
		return "", cmp.Or(ctx.Err(), io.EOF)
	}
	for len(s.prompts.replies) > 0 { // discard late replies to interrupted prompts
		<-s.prompts.replies
	}
	id, frames, err := s.codec.Encode(message.Outgoing{
		Type: "input_request", Route: r.Route, Parent: r.RawHeader, Content: object{"prompt": text, "password": false},
	})
	if err != nil {
		return "", err
	}
	s.iopub.flush()
	s.stdin.Send(r.identity, frames)
	return s.prompts.waitForReply(ctx, id)
}

func (p *promptState) waitForReply(ctx context.Context, id string) (string, error) {
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case reply := <-p.replies:
			// jupyter_client sets no parent header, so reject only a reply whose parent is another
			// prompt.
			if parent := reply.ParentHeader(); parent.Type == "input_request" && parent.ID != id {
				continue
			}
			var result struct{ Value string }
			if err := reply.decode(&result); err != nil {
				return "", err
			}
			if result.Value == endOfInput {
				return "", io.EOF
			}
			return result.Value, nil
		}
	}
}
