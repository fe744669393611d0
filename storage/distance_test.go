package storage

import (
	"strings"
	"testing"
	"time"
)

func TestADistantStoreGetsMoreStreams(t *testing.T) {
	cluster, config, name := hdfsFolder(t)
	relay := startProxy(t, strings.TrimPrefix(cluster.HDFS, "hdfs://"))
	relay.delay.Store(int64(20 * time.Millisecond))
	for url, want := range map[string]int{"hdfs://" + relay.address + name + "/missing": 16, "hdfs://" + deadAddress(t) + name: 0, "file://" + t.TempDir(): 0} {
		if got := resolve(t, config, url).Streams(t.Context()); got != want {
			t.Errorf("%s gets %d streams, want %d", url, got, want)
		}
	}
}
