package jupyterclient

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBaseURLOfBrowserAddress(t *testing.T) {
	for page, basePath := range map[string]string{
		"":                                      "/",
		"/lab?token=x#heading":                  "/",
		"/lab/tree/notebooks/a%20b.ipynb":       "/",
		"/lab/workspaces/auto-x":                "/",
		"/doc/tree/data":                        "/",
		"/notebooks/lab/a.ipynb":                "/",
		"/edit/a.go":                            "/",
		"/user/lab/":                            "/user/lab",
		"/user/ann/gpu/tree/data":               "/user/ann/gpu",
		"/user/a%2Fb/lab":                       "/user/a%2Fb",
		"/hub/user/ann/lab":                     "/user/ann",
		"/notebooks/lab/tree/notebooks/a.ipynb": "/notebooks",
	} {
		t.Run(page, func(t *testing.T) {
			mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Empty(t, r.Header.Get("Authorization"))
				if r.URL.EscapedPath() != path.Join(basePath, "api") {
					http.NotFound(w, r)
					return
				}
				_, _ = io.WriteString(w, `{"version": "2"}`)
			}))
			defer mock.Close()
			s, err := newServer(t.Context(), Options{Server: mock.URL + page, Token: "secret"})
			require.NoError(t, err)
			assert.Equal(t, mock.URL+basePath, s.baseURL.String())
		})
	}
}

func TestTokenPrecedence(t *testing.T) {
	environment := map[string]string{"JUPYTERHUB_API_TOKEN": "hub"}
	getenv := func(name string) string { return environment[name] }
	assert.Equal(t, "hub", FindToken("http://localhost/user/ann/lab", getenv))
	environment["JUPYTER_TOKEN"] = "server"
	assert.Equal(t, "server", FindToken("http://localhost/lab", getenv))
	assert.Equal(t, "url", FindToken("http://localhost/lab?token=url", getenv))
}

func TestPostWithoutTokenPassesXSRFCheck(t *testing.T) {
	t.Setenv("JUPYTER_TOKEN", "")
	t.Setenv("JUPYTERHUB_API_TOKEN", "")
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("_xsrf"); err != nil || cookie.Value != r.Header.Get("X-XSRFToken") {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer mock.Close()
	s, err := newServer(t.Context(), Options{Server: mock.URL})
	require.NoError(t, err)
	require.NoError(t, s.sendRequest(t.Context(), http.MethodPost, nil, "api", "kernels", "k1", "interrupt"))
}
