package httpsd

import (
	"bytes"
	"math"
	"strconv"
)

// port is a port as listed, in range or not.
type port int32

const (
	noPort  port = math.MinInt32
	badPort port = -1
)

func parsePort(text []byte) port {
	number, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || number < 0 {
		return badPort
	}
	return port(number)
}

// splitAddress reads "host", "host:port", "[v6]:port", a bare IPv6 address, or a URL.
func splitAddress(text []byte) (scheme, host []byte, number port) {
	host, number = bytes.TrimSpace(text), noPort
	if before, after, ok := bytes.Cut(host, []byte("://")); ok {
		scheme, host = before, after
		if end := bytes.IndexAny(host, "/?#"); end >= 0 {
			host = host[:end]
		}
		switch string(bytes.ToLower(scheme)) {
		case "http":
			number = 80
		case "https":
			number = 443
		}
	}
	host = host[bytes.LastIndexByte(host, '@')+1:] // never keep credentials
	colon := bytes.LastIndexByte(host, ':')
	if colon > 0 && (host[colon-1] == ']' || bytes.IndexByte(host, ':') == colon) {
		host, number = host[:colon], parsePort(host[colon+1:])
	}
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		host = host[1 : len(host)-1]
	}
	return scheme, host, number
}
