package extproc

import (
	"net/http"

	"waypost/extproc/wire"
)

// refusal is an answer that the gateway gives in place of a backend's. Clients
// read it, so it never names a service or an address.
type refusal struct {
	status uint16
	reply  wire.Reply
}

func newRefusal(status uint16, details, text string) *refusal {
	return &refusal{status, wire.Refuse(status, "waypost_"+details, text)}
}

var (
	badPath    = newRefusal(http.StatusBadRequest, "bad_path", `the path has a ".." segment`)
	noRoute    = newRefusal(http.StatusNotFound, "no_route", "no route matches this request")
	noSession  = newRefusal(http.StatusNotFound, "no_session", "the MCP session has ended")
	notLoaded  = newRefusal(http.StatusServiceUnavailable, "not_loaded", "the service's registry has not loaded yet")
	noInstance = newRefusal(http.StatusServiceUnavailable, "no_instance", "the service has no usable instance")
	notHTTP    = newRefusal(http.StatusServiceUnavailable, "not_http", "no instance of the service speaks HTTP or gRPC")
	needsProxy = newRefusal(http.StatusServiceUnavailable, "needs_proxy",
		"the service's entry has a proxyName, and the picker cannot send requests through an egress proxy")
)
