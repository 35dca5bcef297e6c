// Package jupyterclient is a client of a notebook's running kernel, through a Jupyter server.
package jupyterclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// Options identify a session.
type Options struct {
	// Server is the URL of a Jupyter server, or of one of its pages.
	Server string
	// Token defaults to the result of FindToken.
	Token string
	// Session is the id of a session or a kernel, or the path of a notebook on the server.
	Session string
}

// server is a client of Jupyter's REST API. The token is sent in a header, so it appears in no URL or
// error.
type server struct {
	baseURL *url.URL
	header  http.Header
}

const requestTimeout = 30 * time.Second

// httpClient does not follow redirects, which point to a login page or could leak the token.
var httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func newServer(ctx context.Context, options Options) (server, error) {
	address, err := url.Parse(options.Server)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return server{}, errors.New("invalid server URL: expected http://host:port or https://host")
	}
	s := server{baseURL: findBaseURL(ctx, address), header: http.Header{}}
	if token := cmp.Or(options.Token, FindToken(options.Server, os.Getenv)); token != "" {
		s.header.Set("Authorization", "token "+token)
	}
	// A server that has no token accepts a POST only if this cookie and header are equal.
	xsrfToken := rand.Text()
	s.header.Set("Cookie", "_xsrf="+xsrfToken)
	s.header.Set("X-XSRFToken", xsrfToken)
	return s, nil
}

// sendRequest sends a request for path, and decodes the JSON response into reply unless reply is nil.
func (s server) sendRequest(ctx context.Context, method string, reply any, path ...string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.baseURL.JoinPath(path...).String(), nil)
	if err != nil {
		return err
	}
	request.Header = s.header.Clone()
	response, err := httpClient.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the Jupyter server: %w", err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the Jupyter server at %s requires its token (%s): set JUPYTER_TOKEN to the one that `jupyter server list` shows, or JUPYTERHUB_API_TOKEN on JupyterHub", s.baseURL, response.Status)
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s returned %s: is %s the URL of a Jupyter server?", request.URL, response.Status, s.baseURL)
	case reply != nil && json.NewDecoder(response.Body).Decode(reply) != nil:
		return fmt.Errorf("the response from %s is not the JSON of a Jupyter server", request.URL)
	}
	return nil
}

type kernelModel struct{ ID string }

type sessionModel struct {
	ID, Path string
	Kernel   kernelModel
}

func (s server) findSession(ctx context.Context, name string) (sessionModel, error) {
	var sessions []sessionModel
	if err := s.sendRequest(ctx, http.MethodGet, &sessions, "api", "sessions"); err != nil {
		return sessionModel{}, err
	}
	var sessionNames []string
	for _, session := range sessions {
		if name != "" && (name == session.ID || name == session.Kernel.ID || strings.TrimPrefix(name, "./") == session.Path) {
			return session, nil
		}
		sessionNames = append(sessionNames, fmt.Sprintf("%s (%s)", session.ID, session.Path))
	}
	var kernels []kernelModel
	if err := s.sendRequest(ctx, http.MethodGet, &kernels, "api", "kernels"); err != nil {
		return sessionModel{}, err
	}
	for _, kernel := range kernels {
		if kernel.ID == name {
			return sessionModel{Kernel: kernel}, nil
		}
	}
	return sessionModel{}, fmt.Errorf("%s has no session %q; it has %s", s.baseURL, name, cmp.Or(strings.Join(sessionNames, ", "), "none"))
}
