package hbase

import (
	"cmp"
	"fmt"

	"github.com/hbmr/hbmr/internal/rpc"
)

// CompressorKey names the codec of cell blocks on the wire: a Java class, as
// for Java's client, or a name such as snappy.
const CompressorKey = "hbase.client.rpc.compressor"

// CheckCompressor refuses a value that CompressorKey cannot have.
func CheckCompressor(text string) error {
	_, err := rpc.ParseCompression(text)
	return err
}

func (c *Client) chooseCompression() (err error) {
	if c.pool.Compression, err = rpc.ParseCompression(cmp.Or(c.config.Get(CompressorKey, ""), "none")); err != nil {
		return fmt.Errorf("%s: %w", CompressorKey, err)
	}
	return nil
}
