package rpc

import (
	"fmt"

	"github.com/go-json-experiment/json"
	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/protobuf/types/known/anypb"

	"waypost/registries"
)

// Error codes of the protocol.
const (
	CodeNoSuchConfig = 300 // in an ErrorResponse it means that the server is starting
	CodeUnregistered = 301
	CodeWatchCapped  = 50311 // the fuzzy watch runs, but reports only some matches
)

const resultOK = 200

// Fields is the body of an outgoing message.
type Fields map[string]any

// Request is one call to the server.
type Request struct {
	Type    string
	Headers map[string]string
	Body    Fields
}

// Result is the part that all replies share. Embed it to make a Reply.
type Result struct {
	ResultCode int    `json:"resultCode"`
	ErrorCode  int    `json:"errorCode"`
	Message    string `json:"message"`
}

func (r *Result) result() *Result { return r }

// Reply is a pointer to a struct that embeds Result.
type Reply interface{ result() *Result }

// RefusalError is a reply whose result code is not 200.
type RefusalError struct {
	Code    int
	Message string
	// Generic is true for an ErrorResponse, and false for the request's own reply type.
	Generic bool
}

func (r *RefusalError) Error() string {
	return fmt.Sprintf("refused with code %d: %.200q", r.Code, r.Message)
}

// NewPayload wraps a message for the wire.
func NewPayload(kind string, headers map[string]string, body any) (*pb.Payload, error) {
	data, err := json.Marshal(body, registries.LenientJSON)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", kind, err)
	}
	return &pb.Payload{Metadata: &pb.Metadata{Type: kind, Headers: headers}, Body: &anypb.Any{Value: data}}, nil
}

// readReply accepts only result code 200 as data: a refused list still says "count 0".
func readReply(payload *pb.Payload, reply Reply) error {
	if err := registries.DecodeJSON(payload.GetBody().GetValue(), reply); err != nil {
		return err
	}
	generic := payload.GetMetadata().GetType() == "ErrorResponse"
	switch result := reply.result(); {
	case result.ResultCode == 0:
		return fmt.Errorf("%w: no result code", registries.ErrShape)
	case result.ResultCode != resultOK || generic:
		return &RefusalError{Code: result.ErrorCode, Message: result.Message, Generic: generic}
	default:
		return nil
	}
}
