//go:build faults

package faults

import (
	"slices"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// Every table has a border at mergeRow, and none at splitRow, until a fault changes that.
const (
	mergeRow = 1500
	splitRow = 2500
)

func allFaults() []fault {
	return []fault{
		serverKilled(), serverFrozen(), serverFrozenToDeath(), interruptedWhileFrozen(),
		masterRestarted(),
		restarted("ZooKeeper away", hbase, (*testcluster.Cluster).ZooKeeperDaemon),
		regionsMove(), regionsSplit(), regionsMerge(), fullMemstore(), quota(), expiredLease(),
		repliesDropped(), repliesCut(), repliesDelayed(), s3Restarted(),
		restarted("A DataNode restarted", hdfs, func(c *testcluster.Cluster) testcluster.Daemon { return c.DataNodeDaemon(1) }),
		closedPipe(), fullDisk(), hbmrTerminated(), hbmrKilled(),
	}
}

func restarted(name string, touches traits, daemon func(*testcluster.Cluster) testcluster.Daemon) fault {
	return fault{
		name: name, touches: touches,
		strike: func(r *round) { must(r.t, daemon(r.Cluster).Kill()) },
		heal: func(r *round) {
			r.lastFor(2*time.Second, anyJob)
			must(r.t, daemon(r.Cluster).Revive(r.t.Context()))
			r.reviveHBase()
		},
	}
}

// masterRestarted aims at the snapshots, which jobs take in their first moments.
func masterRestarted() fault {
	f := restarted("The master restarted", hbase, (*testcluster.Cluster).MasterDaemon)
	f.before = func(r *round) {
		for _, run := range r.runs {
			if run.traits&snaps != 0 && run.random.IntN(4) > 0 {
				run.moment /= 5
			}
		}
	}
	return f
}

// reviveHBase also brings back the servers that a fault has made abort.
func (r *round) reviveHBase() {
	for i := range r.RegionServers {
		must(r.t, r.RegionServerDaemon(i).Revive(r.t.Context()))
	}
	must(r.t, r.MasterDaemon().Revive(r.t.Context()))
	r.Digest(r.t, source, testcluster.Scan{Stop: testcluster.RowKey(1)})
}

// onServer makes a fault of a region server. Both hold regions of every table.
func onServer(name string, strike func(*round, testcluster.Daemon) error, heal func(*round, testcluster.Daemon)) fault {
	var victim testcluster.Daemon
	return fault{
		name: name, touches: hbase,
		before: func(r *round) {
			victim = r.RegionServerDaemon(r.random.IntN(len(r.RegionServers)))
			regions := r.Regions(r.t, source)
			if !slices.ContainsFunc(regions, func(region testcluster.Region) bool { return region.Server != regions[0].Server }) {
				r.Move(r.t, source, regions[0].Start)
				r.Move(r.t, source, regions[2].Start)
			}
		},
		strike: func(r *round) { must(r.t, strike(r, victim)) },
		heal: func(r *round) {
			heal(r, victim)
			r.reviveHBase()
		},
	}
}

func serverKilled() fault {
	f := onServer("A region server killed",
		func(_ *round, victim testcluster.Daemon) error { return victim.Kill() },
		func(*round, testcluster.Daemon) {})
	f.losesReplies = true
	return f
}

func freeze(_ *round, victim testcluster.Daemon) error { return victim.Freeze() }

func serverFrozen() fault {
	return onServer("A region server frozen, then well", freeze, func(r *round, victim testcluster.Daemon) {
		time.Sleep(3 * callTimeout)
		must(r.t, victim.Thaw())
	})
}

// serverFrozenToDeath wakes the server once its regions are elsewhere, with calls still in its queue.
func serverFrozenToDeath() fault {
	f := onServer("A region server frozen until it is replaced", freeze, func(r *round, victim testcluster.Daemon) {
		time.Sleep(callTimeout)
		must(r.t, victim.Expire())
		r.lastFor(4*callTimeout, anyJob)
		must(r.t, victim.Thaw())
		time.Sleep(time.Second)
		must(r.t, victim.Kill())
	})
	f.losesReplies = true
	return f
}

// onRegions changes the source and all targets at once. A run counts if it was
// still open when both of its tables had changed.
func onRegions(name string, undo, change func(*testcluster.Fixture, string) error) fault {
	return fault{
		name: name, touches: hbase, hold: 3 * usualHold,
		before: func(r *round) { must(r.t, undo(r.java, source)) },
		strike: func(r *round) {
			must(r.t, change(r.java, source))
			r.atOnce(func(run *run) error {
				if run.traits&(puts|loads) != 0 {
					if exists, err := r.java.Exists(run.target); err != nil || !exists {
						return err
					}
					if err := change(r.java, run.target); err != nil {
						return err
					}
				}
				run.struck = run.last().running()
				return nil
			})
		},
	}
}

func regionsMove() fault {
	return onRegions("Regions move", func(*testcluster.Fixture, string) error { return nil }, func(java *testcluster.Fixture, table string) error {
		return java.Move(table, testcluster.RowKey(splitRow))
	})
}

func splitAt(row int) func(*testcluster.Fixture, string) error {
	return func(java *testcluster.Fixture, table string) error { return java.Split(table, testcluster.RowKey(row)) }
}

// mergeAt does nothing to a table that has no border there.
func mergeAt(row int) func(*testcluster.Fixture, string) error {
	return func(java *testcluster.Fixture, table string) error {
		key := testcluster.RowKey(row)
		regions, err := java.Regions(table)
		if !slices.ContainsFunc(regions, func(region testcluster.Region) bool { return slices.Equal(region.Start, key) }) {
			return err
		}
		return java.Merge(table, key)
	}
}

func regionsSplit() fault { return onRegions("Regions split", mergeAt(splitRow), splitAt(splitRow)) }

func regionsMerge() fault { return onRegions("Regions merge", splitAt(mergeRow), mergeAt(mergeRow)) }

// fullMemstore has each flush wait, as it does for a store of too many files.
func fullMemstore() fault {
	spares := func(j job) bool { return j.creates }
	return fault{name: "A full memstore", touches: puts, spares: spares, evidence: "RegionTooBusyException", attributes: map[string]string{
		"hbase.table.sanity.checks": "false", "MEMSTORE_FLUSHSIZE": "262144", "hbase.hregion.memstore.block.multiplier": "1",
		"hbase.hstore.blockingStoreFiles": "0", "hbase.hstore.compaction.min": "100", "hbase.hstore.compaction.max": "100",
	}}
}

// quota is used up from the start, and stays until every job has met it.
func quota() fault {
	const evidence = "RpcThrottlingException"
	throttle := func(r *round, state string) {
		args := []string{state, source}
		for _, run := range r.runs {
			if run.traits&puts != 0 && run.traits&scans == 0 {
				args = append(args, run.target)
			}
		}
		r.RunJava(r.t, "../cli/testdata/Throttle.java", args...)
	}
	return fault{
		name: "A quota", touches: scans | puts, evidence: evidence,
		before: func(r *round) { throttle(r, "on") },
		heal: func(r *round) {
			r.lastFor(hangAfter, func(run *run) bool { return !run.logged(evidence) })
			throttle(r, "off")
		},
	}
}

func s3Restarted() fault {
	return fault{
		name: "The S3 server restarted", touches: s3,
		strike: func(r *round) { r.s3Proxy.Stop() },
		heal: func(r *round) {
			r.lastFor(5*time.Second, anyJob)
			must(r.t, r.s3Proxy.Start())
		},
	}
}
