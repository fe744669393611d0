package testcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"
)

const (
	nameNode     = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	dataNode     = "org.apache.hadoop.hdfs.server.datanode.DataNode"
	zooKeeper    = "org.apache.hadoop.hbase.zookeeper.HQuorumPeer"
	master       = "org.apache.hadoop.hbase.master.HMaster"
	regionServer = "org.apache.hadoop.hbase.regionserver.HRegionServer"

	// What they log once they serve.
	masterReady    = "Master has completed initialization"
	zooKeeperReady = "binding to port"
)

// servers holds the processes of a cluster that this process started.
type servers struct {
	cluster *Cluster
	opts    Options

	mu       sync.Mutex
	stopped  bool
	all      []*process
	listener net.Listener

	regionMu      sync.Mutex // one kill or restart at a time
	regionServers []*process
}

func (s *servers) start(ctx context.Context) error {
	if err := s.startKDC(ctx); err != nil {
		return err
	}
	if s.opts.Version == HBase17 {
		return s.startHBase1(ctx)
	}
	if s.opts.Standalone {
		return s.run(ctx, masterReady, s.dataFlags(), master, "start")
	}
	base, baseCtx := errgroup.WithContext(ctx)
	base.Go(func() error { return s.startZooKeeper(baseCtx) })
	base.Go(func() error { return s.startHDFS(baseCtx) })
	if err := base.Wait(); err != nil {
		return err
	}
	hbase, hbaseCtx := errgroup.WithContext(ctx)
	hbase.Go(func() error { return s.startMaster(hbaseCtx) })
	s.regionServers = make([]*process, s.opts.RegionServers)
	for i := range s.regionServers {
		hbase.Go(func() error { return s.startRegionServer(hbaseCtx, i) })
	}
	if err := hbase.Wait(); err != nil {
		return err
	}
	return s.listen()
}

func (s *servers) startZooKeeper(ctx context.Context) error {
	return s.run(ctx, zooKeeperReady, smallFlags("-Dzookeeper.forceSync=no"), zooKeeper)
}

func (s *servers) startMaster(ctx context.Context) error {
	return s.run(ctx, masterReady, smallFlags(), master, "start")
}

func (s *servers) startHDFS(ctx context.Context) error {
	format, err := s.launch(smallFlags(), nameNode, "-format", "-nonInteractive")
	if err != nil {
		return err
	}
	if err := format.awaitLog(ctx, "SHUTDOWN_MSG"); err != nil {
		return err
	}
	if <-format.exited; !format.cmd.ProcessState.Success() {
		return format.failure(errors.New("cannot format HDFS"))
	}
	nodes, ctx := errgroup.WithContext(ctx)
	nodes.Go(func() error {
		if err := s.run(ctx, "NameNode RPC up", smallFlags(), nameNode); err != nil {
			return err
		}
		return s.cluster.makeHomes(ctx)
	})
	for i := range s.cluster.DataNodes {
		nodes.Go(func() error { return s.startDataNode(ctx, i) })
	}
	return nodes.Wait()
}

func (s *servers) startDataNode(ctx context.Context, i int) error {
	return s.run(ctx, "Successfully sent block report", smallFlags(), dataNode,
		s.dataNodeAddress(i), fmt.Sprintf("-Ddfs.datanode.data.dir=%s/data%d", s.cluster.Dir, i))
}

func (s *servers) dataNodeAddress(i int) string {
	return "-Ddfs.datanode.address=" + strings.Replace(s.cluster.DataNodes[i], "localhost", loopback, 1)
}

func (s *servers) startRegionServer(ctx context.Context, i int) error {
	port := strings.TrimPrefix(s.cluster.RegionServers[i], "localhost:")
	p, err := s.launch(s.dataFlags(), regionServer, "-Dhbase.regionserver.port="+port, "start")
	if err != nil {
		return err
	}
	s.regionServers[i] = p
	return p.awaitLog(ctx, "Serving as")
}

// smallFlags suits a server that holds no table data.
func smallFlags(more ...string) []string { return append(more, "-Xmx512m", "-XX:+UseSerialGC") }

// dataFlags suits a region server. G1 is named because the JVM would pick
// another collector on a small machine.
func (s *servers) dataFlags() []string {
	if s.opts.Benchmark {
		return []string{"-Xms" + s.opts.Heap, "-Xmx" + s.opts.Heap, "-XX:+UseG1GC"}
	}
	return []string{"-Xmx" + s.opts.Heap, "-XX:+UseSerialGC"}
}

// run starts a server and waits until it logs ready.
func (s *servers) run(ctx context.Context, ready string, flags []string, class string, args ...string) error {
	p, err := s.launch(flags, class, args...)
	if err != nil {
		return err
	}
	return p.awaitLog(ctx, ready)
}

func (s *servers) launch(flags []string, class string, args ...string) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil, errStopped
	}
	cmd := s.cluster.jvm.command(context.Background(), flags, class, args...)
	cmd.Dir = s.cluster.Dir
	p, err := startProcess(cmd, s.cluster.logDir(), class[strings.LastIndex(class, ".")+1:])
	if err != nil {
		return nil, err
	}
	s.all = append(s.all, p)
	return p, nil
}

var errStopped = errors.New("the cluster has been stopped")

func (s *servers) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	if s.listener != nil {
		_ = s.listener.Close() // nothing is buffered
	}
	for _, p := range s.all {
		p.kill()
	}
}

func (s *servers) kill(i int) error {
	s.regionMu.Lock()
	defer s.regionMu.Unlock()
	s.regionServers[i].kill()
	return s.expire(s.cluster.RegionServers[i])
}

func (s *servers) restart(i int) error {
	s.regionMu.Lock()
	defer s.regionMu.Unlock()
	if s.regionServers[i].running() {
		return nil
	}
	return s.startRegionServer(context.Background(), i)
}

// expire deletes a dead server's znode, as HBase's own scripts do, so that the
// master need not wait out a session that is long enough for a busy machine.
func (s *servers) expire(address string) error {
	conn, err := s.dialZooKeeper()
	if err != nil {
		return err
	}
	defer conn.Close()
	const parent = "/hbase/rs"
	names, _, err := conn.Children(parent)
	if err != nil {
		return fmt.Errorf("list %s in ZooKeeper: %w", parent, err)
	}
	for _, name := range names { // host,port,start time
		if strings.HasPrefix(name, strings.Replace(address, ":", ",", 1)+",") {
			return conn.Delete(parent+"/"+name, -1)
		}
	}
	return nil
}

func (s *servers) dialZooKeeper() (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{strings.Replace(s.cluster.ZK, "localhost", loopback, 1)},
		time.Minute, zk.WithLogger(silent{}))
	return conn, err
}

type silent struct{}

func (silent) Printf(string, ...any) {}
