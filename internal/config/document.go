package config

import (
	"fmt"
	"hash/maphash"
	"strings"
)

// ClusterPrefix starts the origin of a document that came from Kubernetes.
const ClusterPrefix = "kubernetes:"

// Document is the content of one file, or of one Kubernetes resource.
type Document struct {
	// Origin is the file's path, or kubernetes:<namespace>/<name>. No two documents share one.
	Origin string
	// Data must not change once it is loaded.
	Data []byte
	// Err is why the origin cannot be read. Its last good version then stays.
	Err error
	// LocalAccess lets a document from Kubernetes do what a file may: name files
	// and kubeconfig contexts, and use the Secrets that are written in files.
	LocalAccess bool

	// released is the digest of Data once that has been dropped.
	released uint64
}

// Release drops the text of a document that a Loader has seen. That Loader can
// still be given the document, and takes it for unchanged.
func (d *Document) Release() { d.Data, d.released = nil, d.digest() }

func (d *Document) digest() uint64 {
	if d.released != 0 {
		return d.released
	}
	return digest(d.Data) ^ maphash.String(seed, fmt.Sprint(d.Err, d.LocalAccess))
}

// confined reports whether the document's author may reach nothing on this machine.
func (d *Document) confined() bool {
	return strings.HasPrefix(d.Origin, ClusterPrefix) && !d.LocalAccess
}

// seed differs in each process, so no one can write two texts with one digest.
var seed = maphash.MakeSeed()

func digest(text []byte) uint64 { return maphash.Bytes(seed, text) }
