package cli

import (
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestCompressedCallsCopyExactly(t *testing.T) {
	t.Parallel()
	c := testcluster.Peer(t)
	table := c.Awkward(t, "", 7)
	c.Fill(t, table, testcluster.Rows{Family: "b", Count: 1500, Columns: 2, ValueSize: 700}) // several chunks a call
	want := c.Digest(t, table, testcluster.Scan{})
	for _, option := range []string{
		"--rpc-compression=snappy", "--rpc-compression=lz4", "--rpc-compression=zstd", "--rpc-compression=gzip",
		"-Dhbase.client.rpc.compressor=org.apache.hadoop.io.compress.DefaultCodec",
	} {
		t.Run(option, func(t *testing.T) {
			target := c.TableName(t, "")
			hbmr(t, c, "copytable", table, "--new.name", target, option).want(t, exitDone)
			if got := c.Digest(t, target, testcluster.Scan{}); got != want {
				t.Errorf("the copy holds %+v, want %+v", got, want)
			}
		})
	}
	const absent = "org.apache.hadoop.hbase.io.compress.aircompressor.Lz4Codec"
	hbmr(t, c, "tables", "--rpc-compression", absent, "-Dhbase.client.retries.number=1").want(t, exitFailed, "cannot use "+absent)
	hbmr(t, nil, "tables", "--rpc-compression", "bzip2").want(t, exitUsage, "use snappy, lz4, zstd, gzip or none")
}
