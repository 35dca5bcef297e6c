package jupyterclient

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// FindToken returns the token in the URL address, or else that in Jupyter's or JupyterHub's environment
// variable. It calls getenv for both variables in any case.
func FindToken(address string, getenv func(name string) string) string {
	token := cmp.Or(getenv("JUPYTER_TOKEN"), getenv("JUPYTERHUB_API_TOKEN"))
	if parsed, err := url.Parse(address); err == nil {
		return cmp.Or(parsed.Query().Get("token"), token)
	}
	return token
}

// pageSegments are the path segments with which the pages of JupyterLab and Jupyter Notebook start.
var pageSegments = []string{"lab", "doc", "tree", "notebooks", "edit", "consoles", "terminals", "files", "view", "nbclassic", "login"}

// listBaseURLs returns the possible base URLs of the server that has the page address, shortest first.
func listBaseURLs(address *url.URL) []*url.URL {
	baseURL := &url.URL{Scheme: address.Scheme, Host: address.Host, Path: "/"}
	segments := strings.FieldsFunc(address.EscapedPath(), func(r rune) bool { return r == '/' })
	var candidates []*url.URL
	for index, segment := range segments {
		// JupyterHub serves /user/NAME, and shows /hub/user/NAME while it redirects there.
		if segment == "hub" && index+1 < len(segments) && segments[index+1] == "user" && len(candidates) == 0 {
			candidates = append(candidates, listBaseURLs(baseURL.JoinPath(segments[index+1:]...))[0])
		}
		isUserName := index > 0 && segments[index-1] == "user"
		if slices.Contains(pageSegments, segment) && !isUserName {
			candidates = append(candidates, baseURL)
		}
		baseURL = baseURL.JoinPath(segment)
	}
	return append(candidates, baseURL)
}

// findBaseURL returns the base URL of the server that has the page address. A base path may itself
// contain a page segment, so the candidates are probed, without the token.
func findBaseURL(ctx context.Context, address *url.URL) *url.URL {
	candidates := listBaseURLs(address)
	if len(candidates) > 1 {
		for _, candidate := range candidates {
			var reply struct{ Version string }
			probe := server{baseURL: candidate, header: http.Header{}}
			if probe.sendRequest(ctx, http.MethodGet, &reply, "api") == nil && reply.Version != "" {
				return candidate
			}
		}
	}
	return candidates[0]
}
