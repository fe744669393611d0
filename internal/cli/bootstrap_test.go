package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// startCluster runs a cluster for one test.
func startCluster(t *testing.T, options testcluster.Options) *testcluster.Cluster {
	t.Helper()
	c, err := testcluster.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	return c
}

func masterOf(t *testing.T, c *testcluster.Cluster) string {
	config, err := conf.Load(c.ConfDir)
	must(t, err)
	return "localhost:" + config.Get("hbase.master.port", "")
}

func closedAddress(t *testing.T) string {
	listener := silentServer(t)
	must(t, listener.Close())
	return listener.Addr().String()
}

// noZooKeeper returns an argument under which any use of ZooKeeper fails.
func noZooKeeper(t *testing.T) string { return "-Dhbase.zookeeper.quorum=" + closedAddress(t) }

func TestBootstrapNeedsNoZooKeeper(t *testing.T) {
	const registry = "-Dhbase.client.registry.impl=org.apache.hadoop.hbase.client."
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	table, master := c.NewTable(t, []string{"f"}, testcluster.RowKey(100)), masterOf(t, c)
	c.Fill(t, table, testcluster.Rows{Family: "f", Count: 200, Columns: 2, ValueSize: 10})
	rows := fmt.Sprintln(c.Digest(t, table, testcluster.Scan{}).Rows)
	for _, way := range [][]string{
		{"--bootstrap", master},
		{"--bootstrap", "localhost"}, // at hbase.master.port
		{"--bootstrap", closedAddress(t) + "," + c.RegionServers[1] + "," + closedAddress(t)},
		{registry + "RpcConnectionRegistry", "-Dhbase.client.bootstrap.servers=" + c.RegionServers[0]},
		{registry + "RpcConnectionRegistry", "-Dhbase.masters=" + master},
		{registry + "MasterRegistry"}, // at hbase.master.hostname
		{registry + "MasterRegistry", "--zk", c.ZK},
	} {
		o := hbmr(t, c, append([]string{"rowcounter", table, noZooKeeper(t)}, way...)...).want(t, 0)
		if o.stdout != rows || strings.Contains(o.stderr, "not used") {
			t.Errorf("%s: want %s rows, got %s", way, rows, o)
		}
	}

	// A peer must never inherit the way to the first cluster.
	for _, way := range [][]string{{"--peer.bootstrap", peer.RegionServers[0]}, {"--peer.adr", peer.Key}} {
		target := peer.TableName(t, "")
		hbmr(t, c, append([]string{"copytable", table, "--new.name", target, "--bootstrap", master, noZooKeeper(t)}, way...)...).want(t, 0)
		wantSameCells(t, c, table, testcluster.Scan{}, peer, target)
		hbmr(t, c, "verifyrep", "1", table, "--peerTableName", target, "--peer.bootstrap", peer.RegionServers[0]).want(t, 0)
	}
	hashes, empty := t.TempDir()+"/hashes", peer.NewTable(t, []string{"f"})
	hbmr(t, c, "hashtable", table, "file://"+hashes).want(t, 0)
	hbmr(t, nil, "synctable", hashes, table, empty, "--source.bootstrap", master, "--target.bootstrap", peer.RegionServers[0], noZooKeeper(t)).want(t, 0)
	wantSameCells(t, c, table, testcluster.Scan{}, peer, empty)
	hbmr(t, c, "copytable", table, "--peer.bootstrap", master).want(t, exitFailed, "onto itself")

	wantOneLine(t, hbmr(t, c, "tables", "--bootstrap", master, "--zk", c.ZK).want(t, exitUsage, "not both"))
	wantOneLine(t, hbmr(t, c, "tables", "--bootstrap", c.Key).want(t, exitUsage, "is not a list of servers"))
	wantOneLine(t, hbmr(t, c, "tables", registry+"Other").want(t, exitFailed, "give --zk or --bootstrap"))
}

func TestClosedZnodesPointToBootstrap(t *testing.T) {
	c := testcluster.Peer(t)
	session, _, err := zk.Connect([]string{strings.Replace(c.ZK, "localhost", "127.0.0.1", 1)}, time.Minute, zk.WithLogInfo(false))
	must(t, err)
	defer session.Close()
	parent, err := session.Create("/closed", nil, zk.FlagSequence, zk.WorldACL(zk.PermAll))
	must(t, err)
	_, err = session.Create(parent+"/hbaseid", nil, 0, zk.DigestACL(zk.PermAll, "hbase", "secret"))
	must(t, err)
	wantOneLine(t, hbmr(t, nil, "tables", "-v", "--zk", c.ZK+":"+parent).want(t, exitFailed, "demands a login", "--bootstrap"))
	must(t, session.Delete(parent+"/hbaseid", -1))
	must(t, session.Delete(parent, -1))
}
