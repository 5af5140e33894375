package zookeeper

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"waypost/registries/dubbo"
	"waypost/resolver"
)

// record is the JSON in which Curator registers an instance, for Spring Cloud and Dubbo 3 alike.
type record struct {
	Address string  `json:"address"`
	Port    scalar  `json:"port"`
	SSLPort scalar  `json:"sslPort"`
	Enabled *bool   `json:"enabled"`
	Payload payload `json:"payload"`
}

type payload struct {
	// Class is missing where the client is not written in Java.
	Class    string            `json:"@class"`
	Metadata map[string]scalar `json:"metadata"`
}

// UnmarshalJSONFrom takes what fits, since plain Curator allows any payload at all.
func (p *payload) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type fields payload
	data, err := decoder.ReadValue()
	if err == nil {
		_ = json.Unmarshal(data, (*fields)(p), lenient)
	}
	return err
}

// scalar is a JSON string, number or boolean as text. Null is empty.
type scalar string

// structured stands for an object or a list.
const structured scalar = "\x00"

func (s *scalar) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if kind := decoder.PeekKind(); kind == '{' || kind == '[' {
		*s = structured
		return decoder.SkipValue()
	}
	token, err := decoder.ReadToken()
	if err == nil && token.Kind() != 'n' {
		*s = scalar(token.String())
	}
	return err
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func parseRecord(data []byte) (*record, bool) {
	var r record
	err := json.Unmarshal(data, &r, lenient)
	return &r, err == nil && r.Address != ""
}

func (r *record) isDubbo() bool {
	if r.Payload.Class != "" {
		return strings.HasPrefix(r.Payload.Class, "org.apache.dubbo")
	}
	return r.Payload.Metadata[dubbo.EndpointsKey] != "" || r.Payload.Metadata["dubbo.metadata.revision"] != ""
}

func (r *record) metadata() map[string]string {
	metadata := make(map[string]string, len(r.Payload.Metadata))
	for key, value := range r.Payload.Metadata {
		if value != "" && value != structured {
			metadata[key] = string(value)
		}
	}
	return metadata
}

// statusKey is where Spring Cloud keeps what its actuator was told.
const statusKey = "instance_status"

func (r *record) status() resolver.Status {
	switch status := strings.ToUpper(strings.TrimSpace(string(r.Payload.Metadata[statusKey]))); {
	case status == "OUT_OF_SERVICE" || (r.Enabled != nil && !*r.Enabled):
		return resolver.Drained
	case status == "" || status == "UP":
		return resolver.Up
	default:
		return resolver.Down
	}
}

func (r *record) provider(application string) dubbo.Provider {
	params := r.metadata()
	params["application"] = application
	return dubbo.Provider{Host: r.Address, Port: portNumber(r.Port), Params: params, Status: r.status()}
}

func (r *record) instance() resolver.Instance {
	metadata := r.metadata()
	delete(metadata, statusKey)
	instance := resolver.Instance{Host: r.Address, Meta: resolver.NewMetadata(metadata), Weight: 1, Status: r.status()}
	if portNumber(r.SSLPort) > 0 {
		protocol := resolver.HTTPS
		if named := resolver.ParseProtocol(metadata[resolver.KeyProtocol]); named == resolver.GRPC || named == resolver.GRPCS {
			protocol = resolver.GRPCS
		}
		instance.Ports = []resolver.Port{{Protocol: protocol, Number: portNumber(r.SSLPort)}}
	} else if port := cmp.Or(r.Port, r.SSLPort); port != "" {
		instance.Ports = []resolver.Port{{Number: portNumber(port)}}
	}
	return instance
}

// portNumber is 0, which is out of range, for anything but an integer.
func portNumber(number scalar) int {
	port, err := strconv.Atoi(string(number))
	if err != nil {
		return 0
	}
	return port
}
