package jupytertest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
)

// Token is the token that Serve requires.
const Token = "s3cret-token"

// Serve serves the subset of the Jupyter server API that package jupyterclient uses, with k as kernel "k1"
// of session "s1" for book.ipynb. It returns the URL, which has a base path.
func (k *Kernel) Serve(t testing.TB) string {
	routes := http.NewServeMux()
	respondWith := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
	}
	routes.Handle("GET /base/api/sessions", respondWith(`[{"id": "s1", "path": "book.ipynb", "kernel": {"id": "k1"}}]`))
	routes.Handle("GET /base/api/kernels", respondWith(`[{"id": "k1"}]`))
	routes.HandleFunc("POST /base/api/kernels/k1/interrupt", func(_ http.ResponseWriter, r *http.Request) { _ = k.Interrupt(r.Context()) })
	routes.HandleFunc("GET /base/api/kernels/k1/channels", k.serveChannels)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "token "+Token {
			http.Error(w, "Forbidden", http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/base"
}

func (k *Kernel) serveChannels(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1)
	for {
		var request struct {
			Header  message.Header
			Content json.RawMessage
		}
		if wsjson.Read(r.Context(), socket, &request) != nil {
			return
		}
		go forwardResponses(r.Context(), socket, request.Header, k.Send(client.Request{Type: request.Header.Type, Content: request.Content}))
	}
}

// forwardResponses forwards the kernel's responses to one request, until socket is closed.
func forwardResponses(ctx context.Context, socket *websocket.Conn, parent message.Header, call *client.Call) {
	send := func(channel, messageType string, content any) {
		_ = wsjson.Write(ctx, socket, map[string]any{"channel": channel, "header": message.Header{Type: messageType}, "parent_header": parent, "content": content})
	}
	var sent client.Response
	_ = call.WaitUntil(ctx, func(current *client.Response) bool {
		if current.Busy && !sent.Busy {
			send("iopub", "status", map[string]string{"execution_state": "busy"})
		}
		for _, output := range current.Outputs[len(sent.Outputs):] {
			send("iopub", output.Type, output.Raw)
		}
		if current.Idle && !sent.Idle {
			send("iopub", "status", map[string]string{"execution_state": "idle"})
		}
		if current.Reply != nil && sent.Reply == nil {
			send("shell", current.Reply.Type, current.Reply.Raw)
		}
		sent = *current
		return false
	})
}
