package dnsserver

import (
	"slices"

	"github.com/miekg/dns"

	"waypost/resolver"
)

// template is a packed reply without what differs from query to query: the
// header, the question's case, the size, the order of answers and the OPT record.
type template struct {
	// view is set if the template may be kept until the view is superseded.
	view *resolver.View
	// name and qtype are what was asked, if view is set.
	name string
	// records are the three sections. Each answer's owner is a bare pointer.
	records string
	// weights are the running weights of the answers, or nil if they are equal.
	weights []float64

	answers, authority, additional uint16
	answerBytes                    uint16
	// fullAt is the message size at which records were left out, or 0 if none were.
	fullAt uint16
	// reason is an extended error code, or 0 for none.
	reason        uint16
	qtype, rcode  uint8
	authoritative bool
	// cut is true if answers were among the records left out.
	cut bool
}

// hold copies both into one allocation. Side by side they take one trip to
// memory, and a short name kept alone would pin a page of short-lived strings.
func (t *template) hold(name, records string) {
	both := name + records
	t.name, t.records = both[:len(name)], both[len(name):]
}

// suits reports whether a cached template is right for a query and a reply of up to limit bytes.
func (t *template) suits(name string, qtype uint8, limit int) bool {
	return t.name == name && t.qtype == qtype && (t.fullAt == 0 || limit <= int(t.fullAt)) && !t.view.Superseded()
}

// envelope is how one reply travels.
type envelope struct {
	limit  int    // the most bytes in the message
	offer  uint16 // the UDP size that our OPT record offers
	stream bool   // TCP, where TC means nothing and makes clients discard the reply
}

// render appends the reply to a query, and reports whether answers were left
// out. The random number chooses the first answer.
func (t *template) render(out []byte, q *query, e envelope, random uint32) (_ []byte, cut bool) {
	room := e.limit - headerSize - len(q.question)
	if q.edns {
		room -= optSize
	}
	answers, additional, answerBytes, size := int(t.answers), int(t.additional), int(t.answerBytes), len(t.records)
	if answerBytes > room {
		answers, answerBytes = wholeRecords(t.records[:room])
		additional, size = 0, answerBytes
	} else if size > room { // a denial always fits, so these are additional records
		additional, size = wholeRecords(t.records[answerBytes:room])
		size += answerBytes
	}
	cut = t.cut || answers < int(t.answers)

	flags := flagResponse | q.flags&(opcodeMask|flagRecursionDesired|flagCheckingDisabled) | uint16(t.rcode&0xf)
	if t.authoritative {
		flags |= flagAuthoritative
	}
	if cut && !e.stream {
		flags |= flagTruncated
	}
	counts := uint64(min(len(q.question), 1))<<48 | uint64(answers)<<32 | uint64(t.authority)<<16 | uint64(additional)
	if q.edns {
		counts++
	}
	out = be.AppendUint64(be.AppendUint32(out, uint32(q.id)<<16|uint32(flags)), counts)
	out = append(out, q.question...)

	split := 0
	for range t.first(answers, random) {
		split += answerSize(t.records[split:])
	}
	out = append(out, t.records[split:answerBytes]...)
	out = append(out, t.records[:split]...)
	out = append(out, t.records[answerBytes:size]...)
	if split != 0 && additional != 0 {
		followRotation(out[len(out)-(size-answerBytes):], headerSize+len(q.question), split, answerBytes)
	}
	if q.edns {
		out = t.appendOPT(out, q, e.offer, room-size)
	}
	return out, cut
}

// first picks one of the leading answers, by weight.
func (t *template) first(answers int, random uint32) int {
	if t.weights == nil || answers == 0 {
		return int(uint64(random) * uint64(answers) >> 32)
	}
	index, _ := slices.BinarySearch(t.weights[:answers], float64(random)/(1<<32)*t.weights[answers-1])
	return index
}

// appendOPT adds the extended error only if it fits in the spare bytes.
func (t *template) appendOPT(out []byte, q *query, udpSize uint16, spare int) []byte {
	const reasonSize = 6
	var flags byte
	if q.dnssecOK {
		flags = 0x80
	}
	out = append(out, 0, 0, byte(dns.TypeOPT), byte(udpSize>>8), byte(udpSize), t.rcode>>4, 0, flags, 0, 0, 0)
	if t.reason == 0 || spare < reasonSize {
		return out
	}
	out[len(out)-1] = reasonSize
	return append(out, 0, dns.EDNS0EDE, 0, 2, byte(t.reason>>8), byte(t.reason))
}

// Our owner names all end in a pointer, and these are the bytes from it to the
// record's data: the pointer, type, class, TTL and the data's length.
const pointerToData = 12

// answerSize is the size of the record whose owner's pointer starts the bytes.
func answerSize[Bytes string | []byte](record Bytes) int {
	return pointerToData + int(record[pointerToData-2])<<8 + int(record[pointerToData-1])
}

// skipLabels returns the offset of the pointer that ends a name, or one past the bytes.
func skipLabels[Bytes string | []byte](records Bytes, at int) int {
	for at < len(records) && records[at] < 0xc0 {
		at += 1 + int(records[at])
	}
	return at
}

// wholeRecords counts the records that lie wholly in the bytes, and gives their size.
func wholeRecords(records string) (count, size int) {
	for {
		pointer := skipLabels(records, size)
		if pointer+pointerToData > len(records) {
			return count, size
		}
		end := pointer + answerSize(records[pointer:])
		if end > len(records) {
			return count, size
		}
		count, size = count+1, end
	}
}

// followRotation moves the additional records' pointers into the answer
// section, whose first split bytes have gone to its end.
func followRotation(additional []byte, start, split, answerBytes int) {
	for at := 0; at < len(additional); at += answerSize(additional[at:]) {
		at = skipLabels(additional, at)
		offset := int(be.Uint16(additional[at:])&maxPointer) - start
		if offset < 0 || offset >= answerBytes {
			continue
		}
		if offset < split {
			offset += answerBytes
		}
		be.PutUint16(additional[at:], 0xc000|uint16(start+offset-split))
	}
}
