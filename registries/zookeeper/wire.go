package zookeeper

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
)

// Opcodes of the reads that can leave a watch.
const (
	opExists       = 3
	opGetData      = 4
	opGetChildren2 = 12
)

const (
	// maxReplyBytes admits 100,000 providers of one interface.
	maxReplyBytes = 64 << 20
	// A reply starts with its length, xid, zxid and error code; its body follows.
	lengthSize, headerSize = 4, 16
	// A handshake's reply has a version, timeout and session id, then the password.
	maxHandshakeSize = 64
)

var errNotZooKeeper = errors.New("the reply is not in ZooKeeper's protocol")

// wire sits between the library and the socket, for three things the library lacks.
//
// It makes every read leave a watch. The library's own calls for that hold a
// channel of some 300 bytes for each watch until it fires, while its event
// callback reports the same events for nothing.
//
// It sends waiting requests together, where the library would make a system
// call, and wake the server, for each.
//
// And it checks the lengths in replies, which the library trusts: a web server
// on the port would make it allocate a gigabyte, and a short reply would panic.
type wire struct {
	net.Conn
	replies *bufio.Reader
	fail    func(error)

	greeted   bool // the handshake has been sent
	welcomed  bool // and answered
	remaining int  // bytes of the current reply that have yet to be read

	mu      sync.Mutex
	pending map[uint32]uint32 // opcodes by xid
	unsent  []byte
	sending bool
	sender  sync.WaitGroup
}

func newWire(socket net.Conn, fail func(error)) *wire {
	return &wire{Conn: socket, replies: bufio.NewReaderSize(socket, 32<<10), fail: fail, pending: map[uint32]uint32{}}
}

// Write takes one whole request: length, xid, opcode and body. A read's last byte is its watch flag.
func (w *wire) Write(request []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.greeted {
		xid, opcode := binary.BigEndian.Uint32(request[4:]), binary.BigEndian.Uint32(request[8:])
		if opcode == opExists || opcode == opGetData || opcode == opGetChildren2 {
			request[len(request)-1] = 1
		}
		w.pending[xid] = opcode
	}
	w.greeted, w.unsent = true, append(w.unsent, request...)
	if !w.sending {
		w.sending = true
		w.sender.Go(w.send)
	}
	return len(request), nil
}

// send writes until nothing is waiting. The number of readers bounds how much can be.
func (w *wire) send() {
	var batch []byte
	for {
		w.mu.Lock()
		batch, w.unsent = w.unsent, batch[:0]
		w.sending = len(batch) > 0
		w.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		if _, err := w.Conn.Write(batch); err != nil {
			w.fail(describe(err))
		}
	}
}

func (w *wire) Read(buffer []byte) (n int, err error) {
	if w.remaining == 0 {
		w.remaining, err = w.vet()
	}
	if err == nil {
		n, err = w.replies.Read(buffer[:min(len(buffer), w.remaining)])
		w.remaining -= n
	}
	if err != nil {
		w.fail(describe(err))
	}
	return n, err
}

// vet looks at the start of the next reply, and returns its whole size.
func (w *wire) vet() (int, error) {
	start, err := w.replies.Peek(lengthSize)
	if err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(start)
	if size < headerSize || (!w.welcomed && size > maxHandshakeSize) {
		return 0, errNotZooKeeper
	}
	if size > maxReplyBytes {
		return 0, fmt.Errorf("a reply of %d bytes is over the limit of %d", size, maxReplyBytes)
	}
	if start, err = w.replies.Peek(lengthSize + int(min(size, headerSize+4))); err != nil {
		return 0, err
	}
	if !w.plausible(start[lengthSize:], size) {
		return 0, errNotZooKeeper
	}
	return lengthSize + int(size), nil
}

// plausible checks the count that a body starts with, which the library allocates for.
func (w *wire) plausible(start []byte, size uint32) bool {
	handshake, xid := !w.welcomed, binary.BigEndian.Uint32(start)
	w.welcomed = true
	w.mu.Lock()
	opcode := w.pending[xid]
	delete(w.pending, xid)
	w.mu.Unlock()
	if len(start) < headerSize+4 {
		return true
	}
	count := binary.BigEndian.Uint32(start[headerSize:])
	switch {
	case opcode == opGetChildren2:
		return count <= size/4
	case opcode == opGetData || handshake:
		return count <= size || count == 1<<32-1 // no data at all
	default:
		return true
	}
}

func describe(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSilent
	case errors.Is(err, io.EOF):
		return errors.New("the server closed the connection")
	default:
		return err
	}
}
