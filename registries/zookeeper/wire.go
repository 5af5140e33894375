package zookeeper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"
)

// This file is the part of ZooKeeper's protocol that a reader needs. The Go
// client library does not fit: it keeps a channel for each watch, takes a
// goroutine and a system call for each request in flight, trusts the lengths
// in replies, and resumes sessions in a way that can lose events.

type opcode int32

const (
	opExists   opcode = 3
	opGetData  opcode = 4
	opSync     opcode = 9
	opPing     opcode = 11
	opChildren opcode = 12
	opAuth     opcode = 100
	opClose    opcode = -11
)

// The ids of messages that are outside the order of requests and replies.
const xidEvent, xidPing, xidClose = -1, -2, -3

const (
	// maxReplyBytes admits 100,000 providers of one interface.
	maxReplyBytes = 64 << 20
	// maxWelcomeBytes is low enough that no other kind of server passes for ZooKeeper.
	maxWelcomeBytes = 64
)

var (
	errNotZooKeeper = errors.New("the reply is not in ZooKeeper's protocol")
	errOverLimit    = fmt.Errorf("a reply is over the limit of %d bytes", maxReplyBytes)

	errNoNode  = errors.New("no such node")
	errNoAuth  = errors.New("access denied")
	errBadPath = errors.New("not a valid path")
	errExpired = errors.New("the session has expired")
)

// errorOf explains the code in a reply's header.
func errorOf(code int32) error {
	switch code {
	case 0:
		return nil
	case -8:
		return errBadPath
	case -101:
		return errNoNode
	case -102:
		return errNoAuth
	case -112:
		return errExpired
	case -115, -124:
		return errors.New("the server refused the login, or requires one")
	default:
		return fmt.Errorf("ZooKeeper error %d", code)
	}
}

// refused reports whether an error is about one node, on a sound connection.
func refused(err error) bool { return errors.Is(err, errNoAuth) || errors.Is(err, errBadPath) }

func appendNumber(message []byte, number int32) []byte {
	return binary.BigEndian.AppendUint32(message, uint32(number))
}

func appendText(message []byte, text string) []byte {
	return append(appendNumber(message, int32(len(text))), text...)
}

// sized fills in the length of the message that begins at start.
func sized(messages []byte, start int) []byte {
	binary.BigEndian.PutUint32(messages[start:], uint32(len(messages)-start-4))
	return messages
}

// hello asks for a new session: all but its timeout is zero.
func hello(timeout time.Duration) []byte {
	const lengthVersionZxid, sessionID, password = 16, 8, 16
	message := appendNumber(make([]byte, lengthVersionZxid), int32(timeout.Milliseconds()))
	message = appendText(append(message, make([]byte, sessionID)...), string(make([]byte, password)))
	return sized(append(message, 0), 0) // a read-only server, cut off from its ensemble, will not do
}

// appendRequest adds a request about a path, or with a login. Each read leaves a watch.
func appendRequest(messages []byte, xid int32, op opcode, subject string) []byte {
	start := len(messages)
	messages = appendNumber(appendNumber(appendNumber(messages, 0), xid), int32(op))
	switch op {
	case opExists, opGetData, opChildren:
		messages = append(appendText(messages, subject), 1)
	case opSync:
		messages = appendText(messages, subject)
	case opAuth:
		messages = appendText(appendText(appendNumber(messages, 0), "digest"), subject)
	case opPing, opClose:
	}
	return sized(messages, start)
}

func readMessage(from io.Reader, limit uint32) (message, error) {
	var length [4]byte
	if _, err := io.ReadFull(from, length[:]); err != nil {
		return message{}, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > limit {
		return message{}, errOverLimit
	}
	m := message{rest: make([]byte, size)}
	_, err := io.ReadFull(from, m.rest)
	return m, err
}

// message is what is left to read of a reply. Reading past its end gives zeros and sets err.
type message struct {
	rest []byte
	err  error
}

func (m *message) take(size int) []byte {
	if size > len(m.rest) {
		m.rest, m.err = nil, errNotZooKeeper
		return nil
	}
	taken := m.rest[:size]
	m.rest = m.rest[size:]
	return taken
}

func (m *message) number() int32 {
	if field := m.take(4); field != nil {
		return int32(binary.BigEndian.Uint32(field))
	}
	return 0
}

// bytes takes a length of -1, which means no data at all, as empty.
func (m *message) bytes() []byte { return m.take(max(int(m.number()), 0)) }

func (m *message) texts() []string {
	count := max(int(m.number()), 0)
	texts := make([]string, 0, min(count, len(m.rest)/4))
	for len(texts) < count && m.err == nil {
		texts = append(texts, string(m.bytes()))
	}
	return texts
}

// reply is the answer to one request, or a watch's event.
type reply struct {
	xid int32
	// err is the server's verdict on the request.
	err error
	// data is a node's, or the path of an event.
	data     []byte
	children []string
}

// parseReply reads a message, given the oldest request that has not been answered.
func parseReply(m message, awaited opcode) (reply, error) {
	const zxidSize, typeAndStateSize = 8, 8
	r := reply{xid: m.number()}
	m.take(zxidSize)
	switch r.err = errorOf(m.number()); {
	case r.xid == xidEvent:
		m.take(typeAndStateSize)
		r.data = m.bytes()
	case r.xid == xidPing || r.err != nil:
	case awaited == opGetData:
		r.data = m.bytes()
	case awaited == opChildren:
		r.children = m.texts()
	}
	return r, m.err
}
