package cli

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// watchedRun is a command in the background, whose stderr can be awaited.
type watchedRun struct {
	done   chan struct{}
	result outcome

	mu     sync.Mutex
	stderr bytes.Buffer
}

func startWatched(t *testing.T, c *testcluster.Cluster, args ...string) *watchedRun {
	w := &watchedRun{done: make(chan struct{})}
	go func() {
		defer close(w.done)
		var stdout bytes.Buffer
		code := Run(t.Context(), withCluster(c, args), Streams{In: strings.NewReader(""), Out: &stdout, Err: w})
		w.result = outcome{code: code, stdout: stdout.String(), stderr: w.text()}
	}()
	t.Cleanup(func() { <-w.done })
	return w
}

func (w *watchedRun) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stderr.Write(p)
}

func (w *watchedRun) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stderr.String()
}

func (w *watchedRun) ended() bool {
	select {
	case <-w.done:
		return true
	case <-time.After(20 * time.Millisecond):
		return false
	}
}

// await returns once stderr has text so many times.
func (w *watchedRun) await(t *testing.T, text string, times int) {
	t.Helper()
	for strings.Count(w.text(), text) < times {
		if w.ended() {
			t.Fatalf("want %q %d times, got %s", text, times, w.result)
		}
	}
}

func (w *watchedRun) wait() outcome {
	<-w.done
	return w.result
}

// Each obstacle stays until the job has met it, so nothing depends on speed. No
// retry is allowed, so none of them can have counted as a failure.
func TestPushbackSlowsAJobAndIsNoFailure(t *testing.T) {
	t.Parallel()
	busy, err := testcluster.Start(t.Context(), testcluster.Options{Standalone: true, Site: map[string]string{
		"hbase.quota.enabled": "true", "hbase.quota.refresh.period": "300",
		"hbase.ipc.server.max.callqueue.size": "700000", // below a full call
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := busy.Stop(); err != nil {
			t.Error(err)
		}
	})
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"d"}, testcluster.RowKey(3000))
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 6000, Columns: 2, ValueSize: 500})
	want := c.Digest(t, table, testcluster.Scan{})
	// Connecting takes no retry either, once the new cluster has answered Java.
	copied, written, blocked := busy.NewTable(t, []string{"d"}), busy.NewTable(t, []string{"d"}), busy.TableName(t, "")
	const noRetry = "-Dhbase.client.retries.number=0"
	copyTo := func(t *testing.T, target string) *watchedRun {
		return startWatched(t, c, "copytable", "-v", noRetry, table, "--peer.conf", busy.ConfDir, "--new.name", target,
			"-Dhbase.mapred.output.hbase.client.retries.number=0")
	}
	wantExact := func(t *testing.T, o outcome, target, counter string) {
		t.Helper()
		o.want(t, exitDone, "slowing down for server localhost:")
		if got := busy.Digest(t, target, testcluster.Scan{}); got != want || o.counter("ROWS_READ") != want.Rows || o.counter(counter) == 0 {
			t.Errorf("the target holds %+v, want %+v; %s", got, want, o)
		}
	}

	t.Run("a full call queue", func(t *testing.T) {
		wantExact(t, copyTo(t, copied).wait().want(t, exitDone, "CallQueueTooBigException"), copied, overloadReplies)
	})

	t.Run("a full memstore", func(t *testing.T) {
		busy.CreateTable(t, testcluster.Table{Name: blocked, Families: []testcluster.Family{{Name: "d"}}, Attributes: map[string]string{
			"MEMSTORE_FLUSHSIZE": "1048576", "hbase.hregion.memstore.block.multiplier": "2",
			"hbase.hstore.blockingStoreFiles": "0", "hbase.hstore.compaction.min": "100", "hbase.hstore.compaction.max": "100",
		}})
		run := copyTo(t, blocked)
		run.await(t, "RegionTooBusyException", 3)
		for !run.ended() {
			busy.Flush(t, blocked)
		}
		wantExact(t, run.wait(), blocked, overloadReplies)
	})

	t.Run("a quota", func(t *testing.T) {
		busy.RunJava(t, "testdata/Throttle.java", "on", copied, written)
		writing := copyTo(t, written)
		reading := startWatched(t, busy, "rowcounter", "-v", noRetry, copied)
		writing.await(t, "RpcThrottlingException", 2)
		reading.await(t, "RpcThrottlingException", 2)
		busy.RunJava(t, "testdata/Throttle.java", "off", copied, written)
		wantExact(t, writing.wait(), written, quotaReplies)
		if o := reading.wait().want(t, exitDone); o.stdout != "6000\n" || o.counter(quotaReplies) == 0 {
			t.Error(o)
		}
	})
}
