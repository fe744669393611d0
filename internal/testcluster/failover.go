package testcluster

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

// ReplaceMaster starts a backup master on another port, sends SIGKILL to the
// active one, and waits until the backup has taken over. It works once, on a
// cluster on HDFS that this process started.
func (c *Cluster) ReplaceMaster(t testing.TB) {
	t.Helper()
	s := c.servers
	active := s.newest(master)
	backup := must(s.launch(smallFlags(), master, "-Dhbase.master.port="+must(freePorts(1))(t)[0], "start"))(t)
	check(t, backup.awaitLog(t.Context(), "Another master is the active master"))
	active.kill()
	check(t, s.expireMaster())
	check(t, backup.awaitLog(t.Context(), masterReady))
}

// ZooKeeperDemandingLogin runs, until the test ends, a ZooKeeper that closes
// every session without SASL, and returns its address.
func ZooKeeperDemandingLogin(t testing.TB) string {
	t.Helper()
	dir, port := t.TempDir(), must(freePorts(1))(t)[0]
	check(t, properties{
		"hbase.tmp.dir":                              dir,
		"hbase.defaults.for.version.skip":            "true",
		"hbase.zookeeper.property.clientPort":        port,
		"hbase.zookeeper.property.clientPortAddress": loopback,
	}.write(dir, "hbase-site.xml"))
	flags := smallFlags("-Dzookeeper.sessionRequireClientSASLAuth=true",
		"-Dzookeeper.authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
	cmd := jvm{path: must(hbaseClasspath(t.Context()))(t).behind(dir), tempDir: dir}.command(context.Background(), flags, zooKeeper)
	server := must(startProcess(cmd, dir, "ZooKeeper"))(t)
	t.Cleanup(server.kill)
	check(t, server.awaitLog(t.Context(), zooKeeperReady))
	// It binds its port before it grants sessions.
	conn, events, err := zk.Connect([]string{loopback + ":" + port}, time.Minute, zk.WithLogger(silent{}))
	check(t, err)
	defer conn.Close()
	for (<-events).State != zk.StateHasSession {
		if !server.running() {
			t.Fatal(server.failure(errors.New("ZooKeeper has ended")))
		}
	}
	return "localhost:" + port
}
