package wire

import (
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// fields walks one protobuf message. A fault ends the walk and sets *broken,
// which nested walks share.
type fields struct {
	rest   []byte
	broken *bool

	number protowire.Number
	bytes  []byte // of a length-delimited field
	scalar uint64 // of a varint or 64-bit field
}

func (f *fields) next() bool {
	b := f.rest
	if len(b) == 0 {
		return false
	}
	// Nearly every field has a one-byte tag and a one-byte length.
	if len(b) > 1 && b[0]&0x87 == byte(protowire.BytesType) && b[1] < 0x80 && int(b[1])+2 <= len(b) {
		end := int(b[1]) + 2
		f.number, f.bytes, f.scalar, f.rest = protowire.Number(b[0]>>3), b[2:end], 0, b[end:]
		return true
	}
	number, kind, size := protowire.ConsumeTag(b)
	f.number, f.bytes, f.scalar = number, nil, 0
	if size > 0 {
		b = b[size:]
		switch kind {
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(b)
		case protowire.VarintType:
			f.scalar, size = protowire.ConsumeVarint(b)
		case protowire.Fixed64Type:
			f.scalar, size = protowire.ConsumeFixed64(b)
		case protowire.Fixed32Type:
			_, size = protowire.ConsumeFixed32(b)
		default: // groups, which the protocol never uses
			size = -1
		}
	}
	if size < 0 {
		*f.broken, f.rest = true, nil
		return false
	}
	f.rest = b[size:]
	return true
}

// inner walks the current field as a message.
func (f *fields) inner() fields { return fields{rest: f.bytes, broken: f.broken} }

// text is the current field as a string that shares the message's buffer.
func (f *fields) text() string {
	return unsafe.String(unsafe.SliceData(f.bytes), len(f.bytes))
}

// entry reads the current field as one entry of a map from strings to messages.
func (f *fields) entry() (key string, value fields) {
	value.broken = f.broken
	for e := f.inner(); e.next(); {
		switch e.number {
		case 1:
			key = e.text()
		case 2:
			value = e.inner()
		}
	}
	return key, value
}

// writer builds a protobuf message, filling in lengths as nested messages end.
type writer struct{ out []byte }

// begin starts a nested message; pass the result to end. Field numbers are below 16.
func (w *writer) begin(number byte) int {
	w.out = append(w.out, number<<3|byte(protowire.BytesType), 0)
	return len(w.out)
}

func (w *writer) end(start int) {
	if size := len(w.out) - start; size < 0x80 {
		w.out[start-1] = byte(size)
	} else {
		w.widen(start)
	}
}

func (w *writer) widen(start int) {
	size := uint64(len(w.out[start:]))
	extra := protowire.SizeVarint(size) - 1
	w.out = append(w.out, make([]byte, extra)...)
	copy(w.out[start+extra:], w.out[start:])
	protowire.AppendVarint(w.out[:start-1], size)
}

func (w *writer) text(number byte, text string) {
	start := w.begin(number)
	w.out = append(w.out, text...)
	w.end(start)
}

func (w *writer) varint(number byte, value uint64) {
	w.out = protowire.AppendVarint(append(w.out, number<<3), value)
}

func (w *writer) flag(number byte, set bool) {
	if set {
		w.varint(number, 1)
	}
}
