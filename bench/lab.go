package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/storage"
)

// lab is the cluster, and the inputs made on it so far.
type lab struct {
	options
	kerberos string // the cluster's protection, if any
	cluster  *testcluster.Cluster
	client   *testcluster.Fixture
	files    *storage.Resolver
	root     storage.Path                  // of HDFS
	made     map[input]error               // how making each input ended
	digests  map[string]testcluster.Digest // of the input tables, by name
}

func startLab(ctx context.Context, o options, kerberos string) (*lab, error) {
	fmt.Println("starting the cluster")
	cluster, err := testcluster.Start(ctx, testcluster.Options{Benchmark: true, RegionServers: 1, Heap: "6g", Kerberos: kerberos})
	if err != nil {
		return nil, err
	}
	config, err := conf.Load(cluster.ConfDir)
	if kdc := cluster.KDC; kdc != nil { // for this process and for hbmr; the Java tools run as the same user
		err = errors.Join(err, os.Setenv("KRB5_CONFIG", kdc.Conf()), os.Setenv("KRB5CCNAME", kdc.Cache(testcluster.HBaseUser)))
	}
	if err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	l := &lab{
		options: o, kerberos: kerberos, cluster: cluster, client: cluster.Fixture(), files: storage.NewResolver(config),
		made: map[input]error{}, digests: map[string]testcluster.Digest{},
	}
	if l.root, err = l.files.Resolve(cluster.HDFS + "/"); err == nil {
		err = l.warmUp()
	}
	if err != nil {
		return nil, errors.Join(err, l.stop())
	}
	return l, nil
}

func (l *lab) stop() error {
	return errors.Join(l.files.Close(), l.cluster.Stop())
}

// warmUp has the server compile its code for writes, flushes, scans and counts,
// which the side that runs first would otherwise pay for.
func (l *lab) warmUp() error {
	fmt.Println("warming up the server")
	if err := l.createTable(target, 1); err != nil {
		return err
	}
	if err := l.client.Fill(target, testcluster.Rows{Family: family, Count: l.lines / 8, Columns: rowCells, ValueSize: 14}); err != nil {
		return err
	}
	if err := l.client.Flush(target); err != nil {
		return err
	}
	for _, filter := range slices.Repeat([]string{"", "FirstKeyOnlyFilter()"}, 2) {
		if _, err := l.client.Digest(target, testcluster.Scan{Filter: filter}); err != nil {
			return err
		}
	}
	return l.client.Drop(target)
}

// prepare makes those inputs that are missing.
func (l *lab) prepare(ctx context.Context, inputs ...input) error {
	for _, in := range inputs {
		if _, tried := l.made[in]; !tried {
			fmt.Println("making", in)
			l.made[in] = in.create(ctx, l)
		}
		if err := l.made[in]; err != nil {
			return fmt.Errorf("make %s: %w", in, err)
		}
	}
	return nil
}

func (l *lab) tableNames() []string { return slices.Sorted(maps.Keys(l.digests)) }

// createTable creates an empty table whose regions share the hex keys evenly.
func (l *lab) createTable(name string, regions int) error {
	schema := testcluster.Table{Name: name, Families: []testcluster.Family{
		{Name: family, Settings: map[string]string{"DATA_BLOCK_ENCODING": "FAST_DIFF", "COMPRESSION": "SNAPPY"}},
	}}
	for i := 1; i < regions; i++ {
		schema.Splits = append(schema.Splits, fmt.Appendf(nil, "%x", 16*i/regions))
	}
	return l.client.CreateTable(schema)
}

// reset removes what the last run wrote. Dropping its table waits for the
// table's flushes and ends its compactions, so none reaches the next timing.
func (l *lab) reset(ctx context.Context, withTarget bool) error {
	if err := errors.Join(l.client.Drop(target), l.root.Join(output).RemoveAll(ctx)); err != nil || !withTarget {
		return err
	}
	return l.createTable(target, regions)
}

// trial times one side of a row from a clean start, and checks its result.
func (l *lab) trial(ctx context.Context, r row, s side) (result testcluster.Result, err error) {
	if err := l.reset(ctx, r.usesTarget); err != nil {
		return result, err
	}
	syscall.Sync() // nor may the kernel write out an earlier run's files during this one
	if s == java {
		result, err = l.runJava(ctx, r.java...)
	} else {
		result, err = l.runHbmr(ctx, r.hbmr)
	}
	if err != nil {
		return result, err
	}
	return result, r.check(ctx, l, result)
}
