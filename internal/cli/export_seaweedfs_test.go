//go:build seaweedfs

package cli

import (
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
)

func TestExportToSeaweedFS(t *testing.T) {
	c, s3 := testcluster.Peer(t), tests3.SeaweedFS(t)
	table := c.Awkward(t, "exports", 5)
	c.HugeRow(t, table, []byte("several upload parts"), "a", 40)
	for _, format := range []string{"seq", "jsonl", "parquet"} {
		wantRestored(t, c, table, s3.URL()+"/"+format, []string{"--format", format}, s3Keys(s3))
	}

	const secret = "not-the-secret"
	o := hbmr(t, c, append(s3Keys(s3, "export", table, s3.URL()+"/denied"), "-Dfs.s3a.secret.key="+secret)...).want(t, exitFailed, s3.URL()+"/denied")
	if strings.Contains(o.stderr, secret) || s3.OpenUploads(t) > 0 {
		t.Errorf("the secret was printed, or an upload is open: %s", o)
	}
}
