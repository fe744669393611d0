//go:build secure

package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/schema"
)

// In TLS 1.3, a server judges our certificate after our handshake has ended.
func TestSecureTLS13(t *testing.T) {
	s := makeStores(t, "-ext", "san=dns:localhost")
	site := s.site()
	site["hbase.rpc.tls.enabledProtocols"] = "TLSv1.3"
	s.test(t, startCluster(t, testcluster.Options{Standalone: true, Site: site}))
}

func TestSecureZooKeeperPointsToBootstrap(t *testing.T) {
	address := testcluster.ZooKeeperDemandingLogin(t)
	wantOneLine(t, hbmr(t, nil, "tables", "-v", "--zk", address).want(t, exitFailed, "demands a login", "--bootstrap"))
}

// This cluster has Kerberos inside TLS, asks for no client certificate, and is
// named in its own only by the common name.
func TestSecureBootstrap(t *testing.T) {
	site := makeStores(t).site()
	site["hbase.server.netty.tls.client.auth.mode"] = "NONE"
	site["hbase.master.wait.on.regionservers.mintostart"] = "1" // the second master finds one dead
	c := startCluster(t, testcluster.Options{Kerberos: "authentication", Site: site})
	t.Setenv("KRB5_CONFIG", c.KDC.Conf())
	keytab, master := c.KDC.Keytab(testcluster.Admin), masterOf(t, c)
	run := func(args ...string) outcome {
		return hbmr(t, c, append(args, "--keytab", keytab, noKeyStore, noZooKeeper(t))...)
	}
	table := c.Awkward(t, "", 8)
	want := c.Digest(t, table, testcluster.Scan{})

	for _, server := range []string{master, c.RegionServers[0]} {
		if o := run("rowcounter", table, "--bootstrap", server).want(t, 0); o.stdout != fmt.Sprintln(want.Rows) {
			t.Errorf("want %d rows, got %s", want.Rows, o)
		}
	}
	target := c.TableName(t, "")
	run("copytable", table, "--new.name", target, "--bootstrap", master).want(t, 0)
	wantSameCells(t, c, table, testcluster.Scan{}, c, target)

	// With only the master's principal right, the first refusal is a region server's.
	metaServer := c.Regions(t, "hbase:meta")[0].Server
	run("tables", "--bootstrap", master, "-Dhbase.regionserver.kerberos.principal=hdfs/_HOST").want(t, exitFailed, "server "+metaServer)
	if o := run("tables", "--bootstrap", master, "-Dhbase.client.netty.tls.enabled=false"); !strings.Contains(o.stderr, "it demands TLS") {
		t.Errorf("got %s", o)
	}

	t.Run("outlives its servers", func(t *testing.T) {
		config, err := conf.Load(c.ConfDir)
		must(t, err)
		config.Set(auth.KeytabKey, keytab)
		config.Set("hbase.zookeeper.quorum", closedAddress(t))
		must(t, hbase.SetBootstrap(config, metaServer))
		client, err := hbase.Connect(t.Context(), config, nil)
		must(t, err)
		defer client.Close()
		name, err := schema.ParseTableName(table)
		must(t, err)

		var cells int64
		_, err = client.Scan(t.Context(), hbase.Scan{Table: name}, func(batch cell.Batch) error {
			if cells == 0 {
				must(t, c.KillRegionServer(slices.Index(c.RegionServers, metaServer)))
				c.ReplaceMaster(t)
			}
			for range batch.Cells.Cells() {
				cells++
			}
			return nil
		})
		if must(t, err); cells != want.Cells {
			t.Errorf("scanned %d cells, want %d", cells, want.Cells)
		}
		created := c.TableName(t, "")
		name, err = schema.ParseTableName(created)
		must(t, err)
		must(t, client.CreateTable(t.Context(), &schema.Table{Name: name, Families: []schema.Family{{Name: "f"}}}, nil))
		if !c.Exists(t, created) {
			t.Error("the new master has not created the table")
		}
	})
}
