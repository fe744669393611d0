package rpc

import (
	"context"
	"fmt"
	"strings"

	"github.com/hbmr/hbmr/internal/codec"
)

// Compression is the codec of a pool's cell blocks, in both directions.
type Compression struct {
	codec codec.Codec
	class *string // what the servers load; nil is no compression
}

// ParseCompression reads a codec's name, or the Java class for the servers to use.
func ParseCompression(text string) (Compression, error) {
	chosen, err := codec.Parse(text)
	if err != nil || chosen == codec.Bzip2 {
		return Compression{}, fmt.Errorf("cell blocks cannot be compressed with %q: use snappy, lz4, zstd, gzip or none", text)
	}
	if chosen == codec.None {
		return Compression{}, nil
	}
	if strings.Contains(text, ".") {
		return Compression{chosen, &text}, nil
	}
	if chosen == codec.Zstd { // Hadoop's class needs a native library, and HBase's own does not
		chosen = codec.ZstdBlocks
	}
	return Compression{chosen, new(chosen.Class())}, nil
}

// Advice returns what to add to a failure to connect. A server that lacks the
// codec hangs up or stays silent.
func (c Compression) Advice() string {
	if c.class == nil {
		return ""
	}
	return "; if its servers cannot use " + *c.class + ", try --rpc-compression gzip"
}

// packedCall holds a call's compressed forms.
type packedCall struct{ cells, reply []byte }

// exchangePacked is exchange, with the cell blocks compressed if the pool says so.
func (p *Pool) exchangePacked(ctx context.Context, s *server, call Call) (_ Reply, err error) {
	if p.Compression.class == nil {
		return p.exchange(ctx, s, &call)
	}
	packed, _ := p.packed.Get().(*packedCall)
	if packed == nil {
		packed = new(packedCall)
	}
	defer p.packed.Put(packed)
	if len(call.Cells) > 0 {
		if packed.cells, err = p.Compression.codec.Compress(packed.cells[:0], call.Cells); err != nil {
			return Reply{}, err
		}
		call.Cells = packed.cells
	}
	buffer := call.Buffer
	if call.Buffer = &packed.reply; buffer == nil {
		buffer = new([]byte)
	}
	reply, err := p.exchange(ctx, s, &call)
	if err != nil {
		return Reply{}, err
	}
	out := (*buffer)[:0]
	out = append(out, reply.Message...)
	if len(reply.Cells) > 0 {
		if out, err = p.Compression.codec.Decompress(out, reply.Cells, maxReply); err != nil {
			return Reply{}, fmt.Errorf("%w: %w", errMalformed, err)
		}
	}
	*buffer = out
	return Reply{Message: out[:len(reply.Message)], Cells: out[len(reply.Message):]}, nil
}
