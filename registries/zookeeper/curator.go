package zookeeper

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"waypost/registries"
	"waypost/registries/dubbo"
	"waypost/resolver"
)

// record is the JSON in which Curator registers an instance, for Spring Cloud and Dubbo 3 alike.
type record struct {
	Address string            `json:"address"`
	Port    registries.Scalar `json:"port"`
	SSLPort registries.Scalar `json:"sslPort"`
	Enabled *bool             `json:"enabled"`
	Payload payload           `json:"payload"`
}

type payload struct {
	// Class is missing where the client is not written in Java.
	Class    string                       `json:"@class"`
	Metadata map[string]registries.Scalar `json:"metadata"`
}

// UnmarshalJSONFrom takes what fits, since plain Curator allows any payload at all.
func (p *payload) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type fields payload
	data, err := decoder.ReadValue()
	if err == nil {
		_ = json.Unmarshal(data, (*fields)(p), registries.LenientJSON)
	}
	return err
}

func parseRecord(data []byte) (*record, bool) {
	var r record
	err := json.Unmarshal(data, &r, registries.LenientJSON)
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
		if text := value.Text(); text != "" {
			metadata[key] = text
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
	return dubbo.Provider{Host: r.Address, Port: int(r.Port.Int()), Params: params, Status: r.status()}
}

func (r *record) instance() resolver.Instance {
	metadata := r.metadata()
	delete(metadata, statusKey)
	instance := resolver.Instance{Host: r.Address, Meta: resolver.NewMetadata(metadata), Weight: 1, Status: r.status()}
	if r.SSLPort.Int() > 0 {
		protocol := resolver.HTTPS
		if named := resolver.ParseProtocol(metadata[resolver.KeyProtocol]); named == resolver.GRPC || named == resolver.GRPCS {
			protocol = resolver.GRPCS
		}
		instance.Ports = []resolver.Port{{Protocol: protocol, Number: int(r.SSLPort.Int())}}
	} else if port := cmp.Or(r.Port, r.SSLPort); port != "" {
		instance.Ports = []resolver.Port{{Number: int(port.Int())}}
	}
	return instance
}
