package testcluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/go-zookeeper/zk"
)

// Daemon is one JVM of a cluster on HDFS that this process started.
type Daemon struct {
	servers *servers
	// argument tells its command line from the others'.
	argument string
	start    func(context.Context) error
	expire   func() error
}

// RegionServerDaemon returns the JVM of RegionServers[i].
func (c *Cluster) RegionServerDaemon(i int) Daemon {
	s, address := c.servers, c.RegionServers[i]
	return Daemon{
		servers: s, argument: "-Dhbase.regionserver.port=" + strings.TrimPrefix(address, "localhost:"),
		start:  func(context.Context) error { return s.restart(i) },
		expire: func() error { return s.expire(address) },
	}
}

// MasterDaemon returns the master's JVM.
func (c *Cluster) MasterDaemon() Daemon {
	return Daemon{servers: c.servers, argument: master, start: c.servers.startMaster, expire: c.servers.expireMaster}
}

// ZooKeeperDaemon returns ZooKeeper's JVM. Sessions survive its restart.
func (c *Cluster) ZooKeeperDaemon() Daemon {
	return Daemon{servers: c.servers, argument: zooKeeper, start: c.servers.startZooKeeper}
}

// DataNodeDaemon returns the JVM of DataNodes[i].
func (c *Cluster) DataNodeDaemon(i int) Daemon {
	s := c.servers
	return Daemon{servers: s, argument: s.dataNodeAddress(i), start: func(ctx context.Context) error { return s.startDataNode(ctx, i) }}
}

// Kill sends SIGKILL, waits for the end, and calls Expire.
func (d Daemon) Kill() error {
	d.servers.newest(d.argument).kill()
	return d.Expire()
}

// Expire does what the end of an HBase server's ZooKeeper session would: the
// cluster then takes it for dead.
func (d Daemon) Expire() error {
	if d.expire == nil {
		return nil
	}
	return d.expire()
}

// Revive starts the JVM on its old port, unless it runs, and waits until it serves.
func (d Daemon) Revive(ctx context.Context) error {
	if d.servers.newest(d.argument).running() {
		return nil
	}
	if err := d.Expire(); err != nil {
		return err
	}
	return d.start(ctx)
}

// Freeze stops the JVM as a long garbage collection does: its port stays open.
func (d Daemon) Freeze() error { return d.signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (d Daemon) Thaw() error { return d.signal(syscall.SIGCONT) }

func (d Daemon) signal(signal syscall.Signal) error {
	return d.servers.newest(d.argument).cmd.Process.Signal(signal)
}

// newest returns the last process that was started with an argument.
func (s *servers) newest(argument string) *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Backward(s.all) {
		if slices.Contains(p.cmd.Args, argument) {
			return p
		}
	}
	panic("testcluster: no process was started with " + argument)
}

// expireMaster spares the next master the wait for a dead one's session.
func (s *servers) expireMaster() error {
	conn, err := s.dialZooKeeper()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Delete("/hbase/master", -1); !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	return nil
}
