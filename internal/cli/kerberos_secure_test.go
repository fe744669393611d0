//go:build secure

package cli

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

func (c *securedCluster) countAndCopy(t *testing.T) {
	c.wantCount(t, testcluster.Reader)
	for _, way := range []string{"--bulkload=false", "--bulkload"} {
		target := c.TableName(t, "")
		c.as(t, testcluster.Creator, "copytable", c.table, "--new.name", target, way).want(t, 0)
		c.wantCopy(t, target)
	}
	c.copyLargeMessages(t)
}

func TestSecureAtIntegrity(t *testing.T) {
	c := startSecured(t, "integrity", nil)
	c.countAndCopy(t)
	c.as(t, testcluster.Reader, "export", c.table, "weak", "--allow", "encryption", "-Ddfs.data.transfer.protection=privacy").want(t, 1, "protection")
	t.Run("a job outlives its ticket", c.outliveTicket)
}

func TestSecureAtAuthenticationOverTLS(t *testing.T) {
	c := startSecured(t, "authentication", makeStores(t, "-ext", "san=dns:localhost").site())
	c.countAndCopy(t)
	c.as(t, testcluster.Reader, "tables", "-Dhbase.rpc.protection=privacy").want(t, 1, "its protection is authentication")
}

// outliveTicket holds a job's input back until its first tickets have expired
// and its idle connections have been dropped. The KDC grants no more than the
// lifetime asked for, and hbmr uses no ticket past its end.
func (c *securedCluster) outliveTicket(t *testing.T) {
	short := filepath.Join(t.TempDir(), "krb5.conf")
	must(t, os.WriteFile(short, []byte("[libdefaults]\nticket_lifetime = 8s\n"), 0o600))
	t.Setenv("KRB5_CONFIG", short+":"+c.KDC.Conf())
	target := c.NewTable(t, []string{"d"})

	input := io.MultiReader(strings.NewReader("early\t1\n"), lateReader{strings.NewReader("late\t2\n"), time.Now().Add(20 * time.Second)})
	var stderr bytes.Buffer
	args := []string{"importtsv", target, "-", "--columns", "HBASE_ROW_KEY,d:q", "--bulkload", "-v", "--keytab", c.KDC.Keytab(testcluster.Creator)}
	o := outcome{code: Run(t.Context(), withCluster(c.Cluster, args), Streams{In: input, Out: io.Discard, Err: &stderr})}
	o.stderr = stderr.String()
	if o.want(t, 0); strings.Count(o.stderr, "got a Kerberos ticket") < 4 || c.Digest(t, target, testcluster.Scan{}).Rows != 2 {
		t.Errorf("want two rows, and both kinds of ticket twice; got %s", o)
	}
}

type lateReader struct {
	io.Reader
	from time.Time
}

func (r lateReader) Read(b []byte) (int, error) {
	time.Sleep(time.Until(r.from))
	return r.Reader.Read(b)
}
