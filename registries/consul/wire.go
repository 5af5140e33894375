package consul

import (
	"fmt"
	"hash/maphash"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"waypost/registries"
)

// The parts of Consul's replies that Waypost reads.
type (
	wireNode struct {
		Node, Address, Datacenter string
		ModifyIndex               uint64
		Locality                  wireLocality
	}
	wireService struct {
		wireRevision
		Kind, Address string
		Port          int
		Ports         []wirePort
		Tags          []string
		Meta          map[string]string
		Weights       struct{ Passing, Warning int }
		Locality      wireLocality
	}
	// wireRevision identifies one version of one registration on a node.
	wireRevision struct {
		ID, Service string
		ModifyIndex uint64
	}
	wirePort struct {
		Name    string
		Port    int
		Default bool
	}
	wireLocality struct{ Zone string }
	wireCheck    struct{ Node, CheckID, Status, ServiceID, ServiceName string }
	wireEntry    struct {
		Node    wireNode
		Service wireService
		Checks  []wireCheck
	}
)

// decodeEach passes on the items of a JSON array one at a time, so that a large
// reply is never held whole. An item that visit rejects has the wrong shape.
func decodeEach[T any](body io.Reader, visit itemVisitor[T]) error {
	if err := json.UnmarshalRead(body, &visit, registries.LenientJSON); err != nil {
		return fmt.Errorf("decode the reply: %w", err)
	}
	return nil
}

type itemVisitor[T any] func(*T) bool

func (visit *itemVisitor[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var item, zero T
	return registries.EachItem(decoder, func(decoder *jsontext.Decoder) error {
		item = zero
		if err := json.UnmarshalDecode(decoder, &item); err != nil || (*visit)(&item) {
			return err
		}
		return fmt.Errorf("%w: an item lacks its name", registries.ErrShape)
	})
}

// digest stands for a set: it is the sum of its members' hashes, so their order does not matter.
type digest uint64

var seed = maphash.MakeSeed()

func digestOf[T comparable](member T) digest { return digest(maphash.Comparable(seed, member)) }

func (c *wireCheck) digest() digest { return digestOf([3]string{c.Node, c.CheckID, c.Status}) }

func (r *wireRevision) digest(node, nodeAddress string) digest {
	return digestOf(struct {
		id, node, nodeAddress string
		index                 uint64
	}{r.ID, node, nodeAddress, r.ModifyIndex})
}
