package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestVerifyRepCountsAsJavaDoes(t *testing.T) {
	const counters = "GOODROWS BADROWS ONLY_IN_SOURCE_TABLE_ROWS ONLY_IN_PEER_TABLE_ROWS CONTENT_DIFFERENT_ROWS RECOMPARES FAILED_RECOMPARE"
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	source, target := plantedSource(t, c), plantedTarget(t, peer)
	peer.Write(t, target, cellAt(10, "", "c0", 5, testcluster.Put)) // only a second version shows it
	verifyRep := func(args ...string) outcome {
		return hbmr(t, c, append([]string{"verifyrep", "--peerTableName=" + target, peer.Key, source}, args...)...)
	}
	const class = "org.apache.hadoop.hbase.mapreduce.replication.VerifyReplication"
	prefixes := fmt.Sprintf("--row-prefixes=%s,%s,%s", testcluster.RowKey(10), testcluster.RowKey(100), testcluster.RowKey(450))
	for bad, options := range map[int64][]string{
		12: {"--recompareTries=2", "--recompareSleep=1"},
		2:  {"--versions=3", "--families=d", prefixes, "--starttime=1", fmt.Sprint("--endtime=", testcluster.FillTimestamp+1)},
	} {
		args := append(slices.Clone(options), "--peerTableName="+target, peer.Key, source)
		ours := hbmr(t, c, append([]string{class}, args...)...).want(t, exitDifference)
		wantJavasCounters(t, c.RunTool(t, class, args...), ours, counters)
		if ours.counter("BADROWS") != bad || int64(strings.Count(ours.stdout, "\n")) != bad {
			t.Errorf("want %d bad rows, got %s", bad, ours)
		}
	}

	// Java passes over a row of the peer that comes before the source's first.
	peer.Write(t, target, testcluster.Cell{Row: []byte{0}, Family: "d", Timestamp: 1})
	live := verifyRep("--delimiter=|").want(t, exitDifference, "13 rows")
	if !strings.HasPrefix(live.stdout, `ONLY_IN_PEER_TABLE_ROWS, rowkey=|\x00|`+"\nCONTENT_DIFFERENT_ROWS, rowkey=|"+string(testcluster.RowKey(0))) {
		t.Errorf("got %s", live)
	}
	good := verifyRep("--verbose", "--row-prefixes="+string(testcluster.RowKey(555))).want(t, exitDone, "Good row key: "+string(testcluster.RowKey(555)))
	if strings.Contains(good.stderr, "BADROWS") || good.stdout != "" {
		t.Errorf("equal rows gave %s", good)
	}
	peer.Write(t, target, cellAt(555, "", "never", 0, testcluster.Delete))
	verifyRep("--raw", "--row-prefixes="+string(testcluster.RowKey(555))).want(t, exitDifference, "CONTENT_DIFFERENT_ROWS=1")

	peerConfig, err := conf.Load(peer.ConfDir)
	must(t, err)
	ours, theirs := snapshotsOf(t, c).take(t, source, 0), snapshotsOf(t, peer).take(t, target, 0)
	peer.Write(t, target, cellAt(556, "", "late", 0, testcluster.Put))
	o := verifyRep("--delimiter=|", "--sourceSnapshotName="+ours, "--sourceSnapshotTmpDir=/tmp", "--peerSnapshotName="+theirs, "--peerSnapshotTmpDir=/tmp",
		"--peerFSAddress=file:///", "--peerHBaseRootAddress="+strings.TrimPrefix(peerConfig.Get(rootDirKey, ""), "file://"))
	if o.want(t, exitDifference).stdout != live.stdout {
		t.Errorf("the snapshots gave %s", o)
	}
}

func TestVerifyRepFindsAPeerByItsID(t *testing.T) {
	// A peer is a part of a cluster's configuration, so this test has its own.
	c, err := testcluster.Start(t.Context(), testcluster.Options{Standalone: true})
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	peer := testcluster.Peer(t)
	source, target := c.NewTable(t, []string{"d"}), peer.NewTable(t, []string{"d"})
	c.Write(t, source, cellAt(1, "", "a", 0, testcluster.Put))
	c.RunJava(t, "testdata/AddPeer.java", "dr", peer.Key, rootDirKey, "file://"+t.TempDir()+"/of-the-peer")

	hbmr(t, c, "verifyrep", "-Dverifyrep.peerTableName="+target, "dr", source).want(t, exitDifference, "ONLY_IN_SOURCE_TABLE_ROWS=1")
	// The peer's own properties apply, and the command line's come after them.
	snapshot := []string{"verifyrep", "--peerSnapshotName=s", "dr", source}
	hbmr(t, c, snapshot...).want(t, exitFailed, "of-the-peer")
	hbmr(t, c, append(snapshot, "-Dverifyrep.peer.hbase.rootdir=file://"+t.TempDir()+"/given")...).want(t, exitFailed, "/given")
	hbmr(t, c, "verifyrep", "other", source).want(t, exitFailed, `no replication peer "other"`, "cluster key")
}
