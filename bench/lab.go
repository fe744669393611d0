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
	"github.com/hbmr/hbmr/internal/tests3"
	"github.com/hbmr/hbmr/storage"
)

// lab is the cluster, and the inputs made on it so far.
type lab struct {
	options
	kerberos string // the cluster's protection, if any
	cluster  *testcluster.Cluster
	client   *testcluster.Fixture
	s3       *tests3.Server
	stopS3   func()
	route    route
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
	s3, stopS3, err := tests3.StartFake(nil)
	if err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	l := &lab{
		options: o, kerberos: kerberos, cluster: cluster, client: cluster.Fixture(), files: storage.NewResolver(s3.Configure(config)),
		s3: s3, stopS3: stopS3, route: route{s3Endpoint: s3.Endpoint},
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
	defer l.stopS3()
	return errors.Join(l.files.Close(), l.cluster.Stop())
}

// warmUp has the server compile its code for writes, flushes, scans and counts,
// which the side that runs first would otherwise pay for.
func (l *lab) warmUp() error {
	fmt.Println("warming up the server")
	if err := l.client.CreateTable(layout{regions: 1}.schema(target, false)); err != nil {
		return err
	}
	if err := l.client.Fill(target, testcluster.Rows{Family: family, Count: l.lines / 8, Columns: 5, ValueSize: 14}); err != nil {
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

// reset removes what the last run wrote. Dropping its table waits for the
// table's flushes and ends its compactions, so none reaches the next timing.
func (l *lab) reset(ctx context.Context, empty *layout) error {
	err := l.client.Drop(target)
	for _, folder := range []string{output, localOutput, s3Output} {
		path, failure := l.files.Resolve(l.expand(folder))
		if failure != nil {
			return failure
		}
		err = errors.Join(err, path.RemoveAll(ctx))
	}
	if err != nil || empty == nil {
		return err
	}
	return l.client.CreateTable(empty.schema(target, false))
}

// trial times one side of a row from a clean start, and checks its result if asked.
func (l *lab) trial(ctx context.Context, r row, s side, checked bool) (timing, error) {
	if err := l.reset(ctx, r.target); err != nil {
		return timing{}, err
	}
	run, err := l.time(ctx, r, s)
	if err != nil || !checked {
		return run, err
	}
	return run, r.check(ctx, l, run.Result, s)
}

func (l *lab) time(ctx context.Context, r row, s side) (run timing, err error) {
	if r.distant {
		back, err := l.moveAway()
		if back != nil {
			defer back()
		}
		if err != nil {
			return run, err
		}
	}
	syscall.Sync() // the kernel must not write out an earlier run's files during this one
	before := busyTime()
	if s == java {
		run.Result, err = l.runJava(ctx, r.java...)
	} else {
		run.Result, err = l.runHbmr(ctx, r.hbmr)
	}
	run.others = busyTime() - before - run.CPU
	return run, err
}
