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
		buffer, w := newReply()
		w.end(w.begin(kind.replyField()))
		replies[kind] = w.reply(buffer).Keep()
	}
	return replies
}()

// Reply encodes the edit as the answer to RequestHeaders or ResponseHeaders.
func (e *Edit) Reply(kind Kind) Reply {
	buffer, w := newReply()
	response := w.begin(kind.replyField())
	common := w.begin(1)
	w.mutation(e.Set)
	w.flag(5, e.Reroute)
	w.end(common)
	w.end(response)
	if len(e.Metadata) > 0 {
		w.metadata(e.Metadata)
	}
	if e.Ask != AskNothing {
		const send, streamed = 1, 1
		mode := w.begin(9)
		w.varint(2, send)
		if e.Ask == AskBody {
			w.varint(4, streamed)
		}
		w.end(mode)
	}
	return w.reply(buffer)
}

// Refuse makes the gateway answer the client itself. Details is for its access log.
func Refuse(status uint16, details, text string) Reply {
	buffer, w := newReply()
	response := w.begin(7)
	code := w.begin(1)
	w.varint(1, uint64(status))
	w.end(code)
	w.text(3, text+"\n")
	w.text(5, details)
	w.end(response)
	return w.reply(buffer).Keep()
}

// Replace swaps the data of a body message for other data.
func Replace(kind Kind, data string) Reply {
	return bodyReply(kind, func(w *writer) { w.text(1, data) })
}

// Echo sends a chunk on to a gateway that kept no copy of it.
func Echo(kind Kind, chunk Chunk) Reply {
	return bodyReply(kind, func(w *writer) {
		streamed := w.begin(3)
		w.text(1, chunk.Data)
		w.flag(2, chunk.Last)
		w.flag(3, chunk.Empty)
		w.flag(4, chunk.Compressed)
		w.end(streamed)
	})
}

func bodyReply(kind Kind, mutate func(*writer)) Reply {
	buffer, w := newReply()
	response := w.begin(kind.replyField())
	common := w.begin(1)
	mutation := w.begin(3)
	mutate(&w)
	w.end(mutation)
	w.end(common)
	w.end(response)
	return w.reply(buffer)
}

// replyField is the field of ProcessingResponse that answers this kind.
func (k Kind) replyField() byte { return byte(k) - 1 }

func newReply() (*[]byte, writer) {
	buffer := replyBuffers.Get(0)
	return buffer, writer{*buffer}
}

func (w *writer) reply(buffer *[]byte) Reply {
	*buffer = w.out
	return Reply{mem.BufferSlice{mem.NewBuffer(buffer, &replyBuffers)}}
}

func (w *writer) mutation(headers []Header) {
	const overwrite = 2
	mutation := w.begin(2)
	for _, h := range headers {
		if h.Value == "" {
			w.text(2, h.Name)
			continue
		}
		option := w.begin(1)
		header := w.begin(1)
		w.text(1, h.Name)
		w.text(3, h.Value)
		w.end(header)
		w.varint(3, overwrite)
		w.end(option)
	}
	w.end(mutation)
}

// metadata writes a Struct that holds one Struct of strings.
func (w *writer) metadata(items []Header) {
	outer := w.begin(8)
	namespace := w.begin(1)
	w.text(1, Namespace)
	value := w.begin(2)
	inner := w.begin(5)
	for _, item := range items {
		entry := w.begin(1)
		w.text(1, item.Name)
		text := w.begin(2)
		w.text(stringValue, item.Value)
		w.end(text)
		w.end(entry)
	}
	w.end(inner)
	w.end(value)
	w.end(namespace)
	w.end(outer)
}
