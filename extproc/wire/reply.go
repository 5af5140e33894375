package wire

import "google.golang.org/grpc/mem"

// MaxChunk is the most body data that Envoy wants in one reply.
const MaxChunk = 64 << 10

// Edit is a reply to headers.
type Edit struct {
	// Set overwrites headers; an empty value removes one.
	Set []Header
	// Metadata goes into Namespace.
	Metadata []Header
	// Reroute makes the gateway match its routes again.
	Reroute bool
	// Ask requests parts of the response that the gateway may not send by itself.
	Ask Ask
}

// Ask is how much of a response the picker has to see.
type Ask uint8

// Each level includes the one before.
const (
	AskNothing Ask = iota
	AskHeaders
	AskBody
)

// Pass lets a message go on unchanged, except for a body that must be echoed.
func Pass(kind Kind) Reply { return passes[kind] }

var passes = func() (replies [ResponseTrailers + 1]Reply) {
	for kind := RequestHeaders; kind <= ResponseTrailers; kind++ {
		replies[kind] = constant(appendHead(nil, kind.replyField(), 0))
	}
	return replies
}()

// Reply encodes the edit as the answer to RequestHeaders or ResponseHeaders.
func (e *Edit) Reply(kind Kind) Reply {
	buffer := replyBuffers.Get(0)
	mutation := 0
	for _, h := range e.Set {
		mutation += framed(mutationSize(h))
	}
	common := framed(mutation) + flagSize
	out := appendHead(appendHead(*buffer, kind.replyField(), framed(common)), 1, common)
	out = appendHead(out, 2, mutation)
	for _, h := range e.Set {
		out = appendMutation(out, h)
	}
	out = appendFlag(out, 5, e.Reroute)
	if len(e.Metadata) > 0 {
		out = appendMetadata(out, e.Metadata)
	}
	if e.Ask != AskNothing { // a mode_override, in which SEND and STREAMED are both 1
		out = appendFlag(appendFlag(appendHead(out, 9, 2*flagSize), 2, true), 4, e.Ask == AskBody)
	}
	return pooled(buffer, out)
}

func mutationSize(h Header) int {
	if h.Value == "" {
		return len(h.Name)
	}
	return framed(framed(len(h.Name))+framed(len(h.Value))) + flagSize
}

func appendMutation(out []byte, h Header) []byte {
	const overwrite = 2
	if h.Value == "" {
		return appendText(out, 2, h.Name)
	}
	header := framed(len(h.Name)) + framed(len(h.Value))
	out = appendHead(appendHead(out, 1, framed(header)+flagSize), 1, header)
	return appendVarint(appendText(appendText(out, 1, h.Name), 3, h.Value), 3, overwrite)
}

// appendMetadata writes a Struct that holds one Struct of strings.
func appendMetadata(out []byte, items []Header) []byte {
	const structValue = 5
	entrySize := func(item Header) int { return framed(len(item.Name)) + framed(framed(len(item.Value))) }
	inner := 0
	for _, item := range items {
		inner += framed(entrySize(item))
	}
	namespace := framed(len(Namespace)) + framed(framed(inner))
	out = appendHead(appendHead(out, 8, framed(namespace)), 1, namespace)
	out = appendHead(appendHead(appendText(out, 1, Namespace), 2, framed(inner)), structValue, inner)
	for _, item := range items {
		out = appendText(appendHead(out, 1, entrySize(item)), 1, item.Name)
		out = appendText(appendHead(out, 2, framed(len(item.Value))), stringValue, item.Value)
	}
	return out
}

// Refuse makes the gateway answer the client itself. Details is for its access
// log. The reply can be sent any number of times.
func Refuse(status uint16, details, text string) Reply {
	response := appendText(nil, 1, string(appendVarint(nil, 1, uint64(status))))
	response = appendText(appendText(response, 3, text+"\n"), 5, details)
	return constant(appendText(nil, 7, string(response)))
}

// Replace swaps the data of a body message for other data.
func Replace(kind Kind, data string) Reply {
	buffer := replyBuffers.Get(0)
	return pooled(buffer, appendText(appendBodyMutation(*buffer, kind, framed(len(data))), 1, data))
}

// Echo sends a chunk on to a gateway that kept no copy of it.
func Echo(kind Kind, chunk Chunk) Reply {
	buffer, streamed := replyBuffers.Get(0), framed(len(chunk.Data))+3*flagSize
	out := appendText(appendHead(appendBodyMutation(*buffer, kind, framed(streamed)), 3, streamed), 1, chunk.Data)
	return pooled(buffer, appendFlag(appendFlag(appendFlag(out, 2, chunk.Last), 3, chunk.Empty), 4, chunk.Compressed))
}

// appendBodyMutation starts a reply that holds a BodyMutation of that size.
func appendBodyMutation(out []byte, kind Kind, size int) []byte {
	out = appendHead(out, kind.replyField(), framed(framed(size)))
	return appendHead(appendHead(out, 1, framed(size)), 3, size)
}

// replyField is the field of ProcessingResponse that answers this kind.
func (k Kind) replyField() byte { return byte(k) - 1 }

func constant(out []byte) Reply { return Reply{mem.BufferSlice{mem.SliceBuffer(out)}} }

func pooled(buffer *[]byte, out []byte) Reply {
	*buffer = out
	return Reply{mem.BufferSlice{mem.NewBuffer(buffer, &replyBuffers)}}
}
