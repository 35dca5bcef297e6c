package shelltest

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// StalledProxy starts a module proxy that blocks each request until release is called, and then
// answers 404. requested is closed at the first request.
func StalledProxy(t testing.TB) (url string, requested <-chan struct{}, release func()) {
	firstRequest := make(chan struct{})
	released := make(chan struct{})
	signalRequest := sync.OnceFunc(func() { close(firstRequest) })
	release = sync.OnceFunc(func() { close(released) })
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signalRequest()
		<-released
		http.NotFound(w, r)
	}))
	t.Cleanup(proxy.Close)
	t.Cleanup(release)
	return proxy.URL, firstRequest, release
}
