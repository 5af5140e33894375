package peers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// plainClient ignores any proxy in the environment.
var plainClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: 30 * time.Second}

// api is the HTTP interface of a peer.
type api struct {
	client *http.Client
	base   string
	header http.Header
}

func newAPI(base string) api {
	return api{client: plainClient, base: base, header: http.Header{"Accept": {"application/json"}}}
}

// Do calls the peer's HTTP API with full rights and returns the reply, which
// must be a success. The path is relative to the peer's URL. A body of
// url.Values is sent as a form, a string as ready JSON, and any other but nil
// is encoded as JSON.
func (a api) Do(t TB, method, path string, body any) []byte {
	t.Helper()
	reply, err := a.call(method, path, body)
	must(t, err)
	return reply
}

func (a api) call(method, path string, body any) ([]byte, error) {
	content, contentType, err := encode(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequest(method, a.base+path, content)
	if err != nil {
		return nil, err
	}
	request.Header = a.header.Clone()
	request.Header.Set("Content-Type", contentType)
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %.500s", method, request.URL, response.Status, reply)
	}
	return reply, err
}

func encode(body any) (content io.Reader, contentType string, err error) {
	switch body := body.(type) {
	case nil:
		return nil, "application/json", nil
	case url.Values:
		return strings.NewReader(body.Encode()), "application/x-www-form-urlencoded", nil
	case string:
		return strings.NewReader(body), "application/json", nil
	default:
		text, err := json.Marshal(body)
		return bytes.NewReader(text), "application/json", err
	}
}

// Responds returns a [Command.Ready] check that a GET of a URL succeeds.
func Responds(url string) func(*Process) error {
	return func(*Process) error {
		_, err := newAPI(url).call(http.MethodGet, "", nil)
		return err
	}
}

// Listens returns a [Command.Ready] check that a TCP address accepts connections.
func Listens(addr string) func(*Process) error {
	return func(*Process) error {
		conn, err := net.DialTimeout("tcp", addr, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
