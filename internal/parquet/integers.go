package parquet

import "encoding/binary"

// packed reads integers of width bits each, lowest bit first.
type packed struct {
	data      []byte
	width, at uint64
}

func (p *packed) next() (n uint64, ok bool) {
	if p.at+p.width > 8*uint64(len(p.data)) {
		return 0, false
	}
	for done := uint64(0); done < p.width; {
		bit := p.at + done
		n |= uint64(p.data[bit/8]>>(bit%8)) << done
		done += 8 - bit%8
	}
	p.at += p.width
	return n & (1<<p.width - 1), true
}

// hybrid reads Parquet's RLE encoding: runs, each of one repeated integer or of
// packed ones.
type hybrid struct {
	data  []byte
	width uint64

	inRun    uint64
	isPacked bool
	repeated uint64
	run      packed
}

func (h *hybrid) next() (uint64, bool) {
	for h.inRun == 0 {
		header, size := binary.Uvarint(h.data)
		if size <= 0 || header >= 1<<32 {
			return 0, false
		}
		h.inRun, h.isPacked = header/2, header%2 == 1
		length := (h.width + 7) / 8
		if h.isPacked {
			h.inRun, length = 8*h.inRun, h.inRun*h.width
		}
		// Some writers leave out the padding of the last run.
		h.run = packed{width: h.width}
		h.run.data, h.data = cut(h.data[size:], min(length, uint64(len(h.data)-size)))
		if !h.isPacked {
			var ok bool
			if h.repeated, ok = h.run.next(); !ok {
				return 0, false
			}
		}
	}
	h.inRun--
	if h.isPacked {
		return h.run.next()
	}
	return h.repeated, true
}

// deltas reads DELTA_BINARY_PACKED: a first integer, then blocks of differences.
// A block has a least difference and miniblocks, each packed at its own width.
type deltas struct {
	data                     []byte
	damaged                  bool
	miniblocks, perMiniblock uint64
	left                     uint64 // integers
	started                  bool
	last, least              uint64
	widths                   []byte // of the block's miniblocks to come
	inMiniblock              uint64
	miniblock                packed
}

func newDeltas(data []byte, most int) *deltas {
	d := &deltas{data: data}
	perBlock := d.uvarint()
	d.miniblocks, d.left, d.last = d.uvarint(), d.uvarint(), d.zigzag()
	d.perMiniblock = perBlock / max(d.miniblocks, 1)
	d.damaged = d.damaged || d.miniblocks == 0 || d.perMiniblock == 0 || perBlock >= 1<<32 || d.left > uint64(most)
	return d
}

func (d *deltas) uvarint() uint64 {
	n, size := binary.Uvarint(d.data)
	d.damaged = d.damaged || size <= 0
	d.data = d.data[max(size, 0):]
	return n
}

func (d *deltas) zigzag() uint64 {
	n := d.uvarint()
	return n>>1 ^ -(n & 1)
}

func (d *deltas) next() (uint64, bool) {
	if d.damaged || d.left == 0 {
		return 0, false
	}
	d.left--
	if !d.started {
		d.started = true
		return d.last, true
	}
	if d.inMiniblock == 0 {
		d.startMiniblock()
	}
	d.inMiniblock--
	difference, ok := d.miniblock.next()
	d.last += d.least + difference
	d.damaged = d.damaged || !ok
	return d.last, !d.damaged
}

func (d *deltas) startMiniblock() {
	if len(d.widths) == 0 {
		d.least = d.zigzag()
		d.widths, d.data = cut(d.data, d.miniblocks)
	}
	if len(d.widths) == 0 || d.widths[0] > 64 {
		d.damaged = true
		return
	}
	d.miniblock = packed{width: uint64(d.widths[0])}
	d.widths, d.inMiniblock = d.widths[1:], d.perMiniblock
	d.miniblock.data, d.data = cut(d.data, min(d.perMiniblock*d.miniblock.width/8, uint64(len(d.data))))
}

// after returns the bytes that follow the integers, which it leaves unread.
func (d *deltas) after() []byte {
	ahead := *d
	for ok := true; ok; {
		_, ok = ahead.next()
	}
	d.damaged = ahead.damaged
	return ahead.data
}
