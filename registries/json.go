package registries

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// LenientJSON keeps one odd string in an instance's metadata from spoiling a whole reply.
var LenientJSON = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// ErrShape marks a reply that arrived whole but is not what was asked for.
var ErrShape = errors.New("the reply has the wrong shape")

// DecodeJSON reads a whole message; any failure is an ErrShape.
func DecodeJSON(data []byte, into any) error {
	if err := json.Unmarshal(data, into, LenientJSON); err != nil {
		return fmt.Errorf("%w: %w", ErrShape, err)
	}
	return nil
}

// EachItem reads a JSON list without holding it whole. It calls consume while
// the decoder stands before each item.
func EachItem(decoder *jsontext.Decoder, consume func(*jsontext.Decoder) error) error {
	start, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	if start.Kind() != '[' {
		return fmt.Errorf("%w: not a list", ErrShape)
	}
	for decoder.PeekKind() != ']' {
		if err := consume(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}

// Scalar takes any JSON value, since clients and versions differ in what they
// quote. It is empty for null, and for a field that is missing.
type Scalar string

// structured starts a Scalar that holds an object or a list.
const structured = "\x00"

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (s *Scalar) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if kind := decoder.PeekKind(); kind == '{' || kind == '[' {
		value, err := decoder.ReadValue()
		*s = Scalar(structured + string(value))
		return err
	}
	token, err := decoder.ReadToken()
	if *s = ""; err == nil && token.Kind() != 'n' {
		*s = Scalar(token.String())
	}
	return err
}

// Text is a string, number or boolean as text, and empty for anything else.
func (s Scalar) Text() string {
	if strings.HasPrefix(string(s), structured) {
		return ""
	}
	return string(s)
}

// Int is 0 for anything but a whole number.
func (s Scalar) Int() int64 {
	n, err := strconv.ParseInt(string(s), 10, 64)
	if err != nil {
		return 0
	}
	return n
}
