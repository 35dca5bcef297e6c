package rest

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"gotestcell/testrunner/service"
)

// MaxBody is the maximum size of a request body, in bytes.
const MaxBody = 1 << 20

// Listen listens on port of the loopback address, or on any free port if port is 0.
func Listen(port uint16) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
}

// authorizeRequest checks the Host, Origin, token and body size of r, to reject requests from web pages and other
// local users.
func (s *server) authorizeRequest(w http.ResponseWriter, r *http.Request) error {
	if !isLoopback(r.Host) { // prevents DNS rebinding
		return service.Errorf(codeForbidden, "invalid Host %q: expected localhost or a loopback address", r.Host)
	}
	for _, origin := range r.Header.Values("Origin") {
		if origin != "http://"+r.Host {
			return service.Errorf(codeForbidden, "cross-origin request from Origin %q is not allowed", origin)
		}
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	isKnownScheme := strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "token") // Jupyter clients use "token"
	if !isKnownScheme || s.token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return service.Errorf(codeUnauthorized, "missing or invalid token: send the server's token as Authorization: Bearer TOKEN")
	}
	if r.ContentLength > MaxBody {
		return errTooLarge
	}
	r.Body = http.MaxBytesReader(w, r.Body, MaxBody)
	return nil
}

var errTooLarge = service.Errorf(codeTooLarge, "the request body exceeds the limit of %d bytes", MaxBody)

// isLoopback reports whether host is a loopback host. It accepts any port, because a tunnel may change it.
func isLoopback(host string) bool {
	if name, port, err := net.SplitHostPort(host); err == nil {
		if _, err := strconv.ParseUint(port, 10, 16); err == nil {
			host = name
		}
	}
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}
