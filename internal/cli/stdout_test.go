package cli

import (
	"bytes"
	"io"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestATimeoutStopsAJobWhoseReaderHasStalled(t *testing.T) {
	t.Parallel()
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d"})
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 10, Columns: 1, ValueSize: 10})
	unread, stdout := io.Pipe()
	defer unread.Close()
	var stderr bytes.Buffer
	code := Run(t.Context(), withCluster(c, []string{"export", table, "-", "--timeout", "1s"}), Streams{Out: stdout, Err: &stderr})
	outcome{code: code, stderr: stderr.String()}.want(t, exitFailed, "stopped by --timeout 1s")
}
