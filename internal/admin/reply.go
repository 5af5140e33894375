package admin

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"waypost/internal/inspect"
	"waypost/internal/printable"
)

const chunkBytes = 64 << 10

var faultStatuses = map[inspect.Fault]int{
	inspect.BadQuestion: http.StatusBadRequest,
	inspect.NotFound:    http.StatusNotFound,
	inspect.Unavailable: http.StatusServiceUnavailable,
}

// Encode writes a value and a newline, as JSON that is safe to print on a
// terminal. It spells values as encoding/json does, but sends a long one in parts.
func Encode(out io.Writer, value any, options ...json.Options) error {
	encoder := jsontext.NewEncoder(printable.JSON(out), append([]json.Options{jsonv1.DefaultOptionsV1()}, options...)...)
	return json.MarshalEncode(encoder, value)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	out := bufio.NewWriterSize(w, chunkBytes)
	_ = Encode(out, body) // these fail only if the client has gone
	_ = out.Flush()
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, map[string]string{"error": message})
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if fault, ok := errors.AsType[*inspect.Error](err); ok {
		status = faultStatuses[fault.Fault]
	}
	refuse(w, status, err.Error())
}

// targets writes its array in chunks, since it is as large as the catalog.
func (a *api) targets(w http.ResponseWriter, r *http.Request) {
	groups, err := a.in.Targets(query(r))
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	out, text, separator := printable.JSON(w), []byte("["), ""
	for group := range groups {
		text, separator = append(append(text, separator...), group...), ",\n"
		if len(text) < chunkBytes {
			continue
		}
		if _, err := out.Write(text); err != nil {
			return
		}
		text = text[:0]
	}
	_, _ = out.Write(append(text, "]\n"...))
}

// watch sends a line of JSON for each change. An empty line each second lets
// both ends, and any proxy, tell a quiet stream from a dead one.
func (a *api) watch(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	if r.Method == http.MethodHead {
		return
	}
	control := http.NewResponseController(w)
	_ = a.in.Watch(r.Context(), r.URL.Query().Get("name"), func(changes []*inspect.Change) error {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		if len(changes) == 0 {
			_, _ = io.WriteString(w, "\n")
		}
		for _, change := range changes {
			_ = Encode(w, change) // Flush then gives the same error
		}
		return control.Flush()
	})
}
