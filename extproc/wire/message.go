package wire

import (
	"errors"
	"math"
	"strings"
)

// Kind is the part of an HTTP exchange that a message carries. The values are
// the field numbers in ProcessingRequest.
type Kind uint8

// The kinds of message.
const (
	RequestHeaders Kind = iota + 2
	ResponseHeaders
	RequestBody
	ResponseBody
	RequestTrailers
	ResponseTrailers
	WindowUpdate Kind = 13
)

// Names that the gateway's configuration and the picker agree on.
const (
	// ServiceAttribute is the request attribute with the route's waypost.service.
	ServiceAttribute = "xds.route_metadata.filter_metadata['waypost']['service']"
	// Namespace holds the dynamic metadata of a pick.
	Namespace = "envoy.lb"
	// DestinationKey is both the header and the metadata key of a pick.
	DestinationKey = "x-gateway-destination-endpoint"

	servedKey       = DestinationKey + "-served"
	subsetNamespace = "envoy.lb.subset_hint"
	subsetKey       = DestinationKey + "-subset"
)

const (
	// maxItems bounds headers and subset hints; Envoy allows 100 headers by default.
	maxItems = 10_000
	// keptBytes and keptHeaders bound what an idle Message holds on to.
	keptBytes, keptHeaders = 8 << 10, 128
	// fullDuplex is the first body mode in which the gateway keeps no copy.
	fullDuplex = 4
)

var (
	errMalformed = errors.New("not a ProcessingRequest")
	errTooMany   = errors.New("more than 10,000 headers or subset addresses")
)

// Header is one header, with its name in lower case.
type Header struct{ Name, Value string }

// Message is what a picker needs of a ProcessingRequest. Its strings share a
// buffer that the next message overwrites: clone any that must last longer.
type Message struct {
	Kind Kind
	// Headers also holds trailers.
	Headers []Header
	Chunk   Chunk
	// Observing is set if the gateway ignores replies.
	Observing bool
	// Modes is stated in a stream's first message.
	Modes Modes

	// Service and Source are request attributes: the route's service and the client's address.
	Service, Source string
	// Subset, if HasSubset, lists the only addresses that may be picked.
	Subset    []string
	HasSubset bool

	// Served is the address of the last attempt and Attempts their number, where the gateway says.
	Served   string
	Attempts int

	buffer []byte
	broken bool
}

// Chunk is a piece of a body.
type Chunk struct {
	Data string
	Last bool
	// Empty and Compressed are used by gateways that send gRPC messages one by one.
	Empty, Compressed bool
}

// Modes says which bodies the picker must send back in full.
type Modes struct {
	Stated, EchoRequest, EchoResponse bool
	// Messages is set if each chunk is a gRPC message, which must stay whole.
	Messages bool
}

// Header returns the first value of a header, or "".
func (m *Message) Header(name string) string {
	for i := range m.Headers {
		if m.Headers[i].Name == name {
			return m.Headers[i].Value
		}
	}
	return ""
}

// Shrink drops the buffers of an unusually large message.
func (m *Message) Shrink() {
	if cap(m.buffer) > keptBytes || cap(m.Headers) > keptHeaders {
		*m = Message{}
	}
}

func (m *Message) decode() error {
	*m = Message{buffer: m.buffer, Headers: m.Headers[:0]}
	for f := (fields{rest: m.buffer, broken: &m.broken}); f.next(); {
		switch f.number {
		case 2, 3, 6, 7:
			m.Kind = Kind(f.number)
			m.readHeaders(f.inner())
		case 4, 5:
			m.Kind = Kind(f.number)
			m.readChunk(f.inner())
		case 8:
			m.readMetadata(f.inner())
		case 9:
			_, attributes := f.entry()
			m.readAttributes(attributes)
		case 10:
			m.Observing = f.scalar != 0
		case 11:
			m.readModes(f.inner())
		case 13:
			if m.Kind == 0 {
				m.Kind = WindowUpdate
			}
		}
	}
	switch {
	case len(m.Headers) > maxItems || len(m.Subset) > maxItems:
		return errTooMany
	case m.broken || m.Kind == 0:
		return errMalformed
	}
	return nil
}

// readHeaders reads HttpHeaders or HttpTrailers.
func (m *Message) readHeaders(f fields) {
	for f.next() {
		if f.number != 1 {
			continue
		}
		for list := f.inner(); len(m.Headers) <= maxItems; {
			m.Headers, list.rest = appendShortHeaders(m.Headers, list.rest)
			if !list.next() {
				break
			}
			if list.number == 1 {
				m.Headers = append(m.Headers, readHeader(list.inner()))
			}
		}
	}
}

func readHeader(f fields) (header Header) {
	for f.next() {
		if f.number == 1 {
			header.Name = f.text()
		} else if f.number <= 3 && len(f.bytes) > 0 { // value or raw_value
			header.Value = f.text()
		}
	}
	return header
}

// appendShortHeaders takes headers for as long as they have the usual layout: a
// key and a raw_value, with every length in one byte.
func appendShortHeaders(headers []Header, b []byte) ([]Header, []byte) {
	const firstField, rawValue = 1<<3 | 2, 3<<3 | 2
	for len(b) >= 6 && b[0] == firstField && b[1] < 0x80 && b[2] == firstField && len(headers) <= maxItems {
		end, nameEnd := 2+int(b[1]), 4+int(b[3])
		if end > len(b) || nameEnd+2 > end || b[nameEnd] != rawValue || nameEnd+2+int(b[nameEnd+1]) != end {
			break
		}
		text := shared(b)
		headers, b = append(headers, Header{text[4:nameEnd], text[nameEnd+2 : end]}), b[end:]
	}
	return headers, b
}

func (m *Message) readChunk(f fields) {
	for f.next() {
		switch f.number {
		case 1:
			m.Chunk.Data = f.text()
		case 2:
			m.Chunk.Last = f.scalar != 0
		case 3:
			m.Chunk.Empty = f.scalar != 0
		case 4:
			m.Chunk.Compressed = f.scalar != 0
		}
	}
}

func (m *Message) readModes(f fields) {
	m.Modes.Stated = true
	for f.next() {
		m.Modes.Messages = m.Modes.Messages || f.scalar > fullDuplex
		switch f.number {
		case 1:
			m.Modes.EchoRequest = f.scalar >= fullDuplex
		case 2:
			m.Modes.EchoResponse = f.scalar >= fullDuplex
		}
	}
}

// The fields of google.protobuf.Value.
const numberValue, stringValue, listValue = 2, 3, 6

func (m *Message) readAttributes(f fields) {
	for f.next() {
		key, value := f.entry()
		if !value.next() {
			continue
		}
		switch key {
		case ServiceAttribute:
			m.Service = value.text()
		case "source.address":
			m.Source = value.text()
		case "upstream.address":
			if m.Served == "" {
				m.Served = value.text()
			}
		case "upstream.request_attempt_count":
			if count := math.Float64frombits(value.scalar); value.number == numberValue && count > 0 {
				m.Attempts = int(min(count, maxItems))
			}
		}
	}
}

func (m *Message) readMetadata(f fields) {
	for f.next() {
		if f.number != 1 {
			continue
		}
		for namespace, items := f.entry(); items.next(); {
			key, value := items.entry()
			switch {
			case namespace == Namespace && key == servedKey && value.next():
				m.Served = value.text()
			case namespace == subsetNamespace && key == subsetKey:
				m.HasSubset = true
				value.next()
				m.addSubset(&value)
				for list := value.inner(); value.number == listValue && list.next(); {
					item := list.inner()
					item.next()
					m.addSubset(&item)
				}
			}
		}
	}
}

func (m *Message) addSubset(value *fields) {
	if value.number != stringValue {
		return
	}
	for address := range strings.SplitSeq(value.text(), ",") {
		if len(m.Subset) > maxItems {
			return
		}
		m.Subset = append(m.Subset, strings.TrimSpace(address))
	}
}
