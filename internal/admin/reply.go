package admin

import (
	"bufio"
	"errors"
	"io"
	"net/http"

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
