package nacos

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"waypost/registries"
)

// apiBase takes a path in the server's URL as its context path.
func apiBase(server registries.Server) string {
	server.Path = cmp.Or(strings.TrimRight(server.Path, "/"), "/nacos")
	return server.URL()
}

// webAPI is the HTTP port of one server.
type webAPI struct {
	client *registries.HTTPClient
	base   string
}

// webTimeout is how long a server may send nothing.
const webTimeout = 5 * time.Second

// fetch returns the body of a 200 reply. A POST carries the parameters as a form.
func (w webAPI) fetch(ctx context.Context, method, path string, params url.Values) (body []byte, err error) {
	query, form := params.Encode(), ""
	if method == http.MethodPost {
		query, form = "", query
	}
	request, err := http.NewRequestWithContext(ctx, method, w.base+path, strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query
	if form != "" {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	// The server pushes only to agents that it knows.
	request.Header.Set("User-Agent", "Nacos-Go-Client:v1.0.0")
	request.Header.Set("Request-Module", "Naming")
	err = w.client.Fetch(request, func(response *http.Response) error {
		body, err = io.ReadAll(response.Body)
		return err
	})
	return body, err
}

func (w webAPI) call(ctx context.Context, method, path string, params url.Values, reply any) error {
	body, err := w.fetch(ctx, method, path, params)
	if err != nil {
		return err
	}
	return registries.DecodeJSON(body, reply)
}
