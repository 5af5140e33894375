package dnsserver

import (
	"maps"
	"sync"
	"unsafe"

	"github.com/miekg/dns"
)

// theQuestion is an owner name that packs as a pointer to the question, so
// that a template suits the name in any mix of case.
const theQuestion = "*."

// maxPointer is the last offset that a compression pointer reaches.
const maxPointer = 1<<14 - 1

// packer makes a template from records, which must come in section order.
type packer struct {
	template
	asked, apex       string
	start, end, limit int            // offsets in the message
	names             map[string]int // for compression
	ip                [16]byte
	a                 dns.A
	aaaa              dns.AAAA
	message           []byte
}

// The spare bytes take the one record that turns out not to fit.
var packers = sync.Pool{New: func() any {
	return &packer{names: map[string]int{}, message: make([]byte, dns.MaxMsgSize+1024)}
}}

func newPacker(name, apex string, room int) *packer {
	p := packers.Get().(*packer)
	p.template = template{authoritative: true}
	p.asked, p.apex, p.limit = name, apex, room
	p.start = headerSize + len(name) + 2 + 4
	p.end = p.start
	return p
}

// add packs a record and counts it in a section, or reports that it does not fit.
func (p *packer) add(record dns.RR, section *uint16) bool {
	if p.end == p.start {
		p.names[theQuestion], p.names[p.apex+"."] = headerSize, headerSize+len(p.asked)-len(p.apex)
	}
	end, err := dns.PackRR(record, p.message, p.end, p.names, true)
	if err != nil || end > p.limit {
		p.fullAt = uint16(p.limit)
		return false
	}
	p.end = end
	*section++
	return true
}

func (p *packer) answer(record dns.RR) bool {
	p.cut = !p.add(record, &p.answers)
	p.answerBytes = uint16(p.end - p.start)
	return !p.cut
}

// forgetNames keeps later records from pointing into those packed so far.
func (p *packer) forgetNames() {
	maps.DeleteFunc(p.names, func(_ string, offset int) bool { return offset >= p.start })
}

// finish returns the template and gives the packer up.
func (p *packer) finish() template {
	t := p.template
	if p.end > p.start {
		t.hold(p.asked, unsafe.String(&p.message[p.start], p.end-p.start))
	}
	if p.answers > 64 { // clearing a map takes as long as its greatest size
		p.names = map[string]int{}
	}
	clear(p.names)
	packers.Put(p)
	return t
}
