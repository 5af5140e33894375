package dnsserver

import (
	"bytes"
	"encoding/binary"

	"github.com/miekg/dns"
)

const (
	headerSize  = 12
	maxNameSize = 255
	// optSize is an OPT record with no options.
	optSize = 11

	flagResponse         = 1 << 15
	opcodeMask           = 0xf << 11
	flagAuthoritative    = 1 << 10
	flagTruncated        = 1 << 9
	flagRecursionDesired = 1 << 8
	flagCheckingDisabled = 1 << 4
)

var be = binary.BigEndian

// query is all that a reply depends on.
type query struct {
	// question is the name, type and class as sent, or empty if unreadable.
	question     []byte
	id, flags    uint16
	qtype, class uint16
	udpSize      uint16
	edns         bool
	ednsVersion  uint8
	dnssecOK     bool
	malformed    bool
}

// parse reads a message that is at least a header long.
func (q *query) parse(message []byte) {
	if !q.parseCommon(message) {
		q.parseAny(message)
	}
}

// parseCommon reads one question and at most an OPT record, without
// allocating. It reports false for any other shape.
func (q *query) parseCommon(message []byte) bool {
	const oneQuestion = 1 << 48
	counts := be.Uint64(message[4:])
	if counts&^1 != oneQuestion || !q.parseQuestion(message) {
		return false
	}
	opt := message[headerSize+len(q.question):]
	if counts == oneQuestion {
		return len(opt) == 0
	}
	if len(opt) < optSize || opt[0] != 0 || be.Uint16(opt[1:]) != dns.TypeOPT {
		return false
	}
	q.edns, q.udpSize, q.ednsVersion, q.dnssecOK = true, be.Uint16(opt[3:]), opt[6], opt[7]&0x80 != 0
	options, size := opt[optSize:], int(be.Uint16(opt[9:]))
	q.malformed = size > len(options) || !wellFramed(options[:size])
	return true
}

// parseQuestion resets q to the header and the first question. A question's
// name has nothing before it to point to, so compression is a fault.
func (q *query) parseQuestion(message []byte) bool {
	*q = query{id: be.Uint16(message), flags: be.Uint16(message[2:])}
	body := message[headerSize:]
	end := 0
	for end < len(body) && body[end] != 0 {
		if body[end] > 63 {
			return false
		}
		end += 1 + int(body[end])
	}
	if end >= maxNameSize || end+5 > len(body) {
		return false
	}
	q.question, q.qtype, q.class = body[:end+5], be.Uint16(body[end+1:]), be.Uint16(body[end+3:])
	return true
}

// wellFramed checks only the lengths of EDNS options: we act on none.
func wellFramed(options []byte) bool {
	for len(options) >= 4 {
		size := 4 + int(be.Uint16(options[2:]))
		if size > len(options) {
			return false
		}
		options = options[size:]
	}
	return len(options) == 0
}

// parseAny reads a message of any shape.
func (q *query) parseAny(message []byte) {
	var parsed dns.Msg
	err := parsed.Unpack(message)
	if !q.parseQuestion(message) || be.Uint16(message[4:]) != 1 {
		q.question = nil
	}
	// Unpack forgives a message that ends before the records it counts.
	var counts []byte
	for _, count := range []int{len(parsed.Question), len(parsed.Answer), len(parsed.Ns), len(parsed.Extra)} {
		counts = be.AppendUint16(counts, uint16(count))
	}
	q.malformed = err != nil || q.question == nil || !bytes.Equal(counts, message[4:headerSize])
	for _, record := range parsed.Extra {
		if opt, ok := record.(*dns.OPT); ok {
			q.malformed = q.malformed || q.edns || opt.Hdr.Name != "."
			q.edns, q.udpSize, q.ednsVersion, q.dnssecOK = true, opt.UDPSize(), opt.Version(), opt.Do()
		}
	}
}

// foldedByte lowers ASCII. A dot inside a label must not pass for a separator.
var foldedByte = func() (table [256]byte) {
	for i := range table {
		table[i] = byte(i)
	}
	for letter := byte('A'); letter <= 'Z'; letter++ {
		table[letter] = letter + 'a' - 'A'
	}
	table['.'] = 0
	return table
}()

// foldName writes the question's name as the catalog spells it, and returns
// its length. The name must not be the root.
func (q *query) foldName(to *[maxNameSize + 1]byte) int {
	wire := q.question[:len(q.question)-5]
	for i, b := range wire[1:] {
		to[uint8(i)] = foldedByte[b]
	}
	for at := 1 + int(wire[0]); at < len(wire); at += 1 + int(wire[at]) {
		to[at-1] = '.'
	}
	return len(wire) - 1
}
