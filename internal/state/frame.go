package state

import (
	"encoding/binary"
	"hash/crc32"
)

// A frame is a size, a checksum, and then changes to one entry: flags, the ID,
// a header or nothing, and any number of keys with their services.
const (
	framePrefixSize = 8
	// frameTarget is the size past which a new frame begins, which keeps buffers small.
	frameTarget = 128 << 10
	// flagReset deletes what earlier frames hold for the entry.
	flagReset = 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// frame refers to the bytes that it was parsed from.
type frame struct {
	reset bool
	id    []byte
	// header is empty unless the frame confirms the view.
	header   []byte
	services []byte
}

func parseFrame(data []byte) (frame, error) {
	if len(data) < framePrefixSize || binary.LittleEndian.Uint32(data[4:]) != checksum(data[framePrefixSize:]) {
		return frame{}, errCorrupt
	}
	r := reader{rest: data[framePrefixSize:]}
	f := frame{reset: r.uvarint()&flagReset != 0, id: r.bytes(), header: r.bytes()}
	f.services = r.rest
	return f, r.err
}

// framer cuts one entry's changes into frames. A key occurs at most once in them.
type framer struct {
	id     string
	buffer []byte
	emit   func(frame []byte) error
}

func (f *framer) begin(id string, reset bool, header []byte) {
	f.id, f.buffer = id, append(f.buffer[:0], make([]byte, framePrefixSize+1)...)
	if reset {
		f.buffer[framePrefixSize] = flagReset
	}
	f.buffer = appendText(appendText(f.buffer, id), header)
}

// add writes a service, or with an empty record its deletion.
func (f *framer) add(key string, record []byte) error {
	if len(f.buffer) > frameTarget {
		if err := f.end(); err != nil {
			return err
		}
		f.begin(f.id, false, nil)
	}
	f.buffer = appendText(appendText(f.buffer, key), record)
	return nil
}

func (f *framer) end() error {
	body := f.buffer[framePrefixSize:]
	binary.LittleEndian.PutUint32(f.buffer, uint32(len(body)))
	binary.LittleEndian.PutUint32(f.buffer[4:], checksum(body))
	return f.emit(f.buffer)
}
