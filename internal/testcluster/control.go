package testcluster

import (
	"errors"
	"fmt"
	"log"
	"net"
	"net/rpc"
	"sync"
	"sync/atomic"
)

// KillRegionServer sends SIGKILL to RegionServers[i] and has the master start
// recovery at once. If this process ends without restarting the server, the
// cluster's owner restarts it.
func (c *Cluster) KillRegionServer(i int) error { return c.controlRegionServer("Kill", i) }

// RestartRegionServer starts RegionServers[i], unless it runs, and waits until
// the master knows it. It comes back with no regions.
func (c *Cluster) RestartRegionServer(i int) error { return c.controlRegionServer("Restart", i) }

func (c *Cluster) controlRegionServer(method string, i int) error {
	if c.HDFS == "" {
		return errors.New("a standalone HBase has no separate region server: use a cluster on HDFS")
	}
	if i < 0 || i >= len(c.RegionServers) {
		return fmt.Errorf("no region server %d: the cluster has %d", i, len(c.RegionServers))
	}
	client, err := c.control.dial()
	if err != nil {
		return err
	}
	return client.Call("session."+method, i, &struct{}{})
}

// control is a connection to the cluster's owner, which may be this process.
// The servers are its children, so only it can restart them.
type control struct {
	socket string

	mu     sync.Mutex
	client *rpc.Client
}

func (c *control) dial() (_ *rpc.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil {
		c.client, err = rpc.Dial("unix", c.socket)
	}
	return c.client, err
}

func (c *control) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		_ = c.client.Close() // every call has had its reply
	}
}

// listen serves control connections until the servers stop.
func (s *servers) listen() (err error) {
	if s.listener, err = net.Listen("unix", s.cluster.control.socket); err != nil {
		return err
	}
	go func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				return
			}
			go func() {
				if err := s.serve(conn); err != nil && !errors.Is(err, errStopped) {
					log.Printf("testcluster: %v", err)
				}
			}()
		}
	}()
	return nil
}

// serve answers one client, then restarts what it left dead.
func (s *servers) serve(conn net.Conn) error {
	client := &session{servers: s, killed: make([]atomic.Bool, len(s.regionServers))}
	server := rpc.NewServer()
	if err := server.RegisterName("session", client); err != nil {
		return errors.Join(err, conn.Close())
	}
	server.ServeConn(conn)
	var err error
	for i := range client.killed {
		if client.killed[i].Load() {
			err = errors.Join(err, s.restart(i))
		}
	}
	return err
}

// session holds the calls of one control connection, in net/rpc's form.
type session struct {
	servers *servers
	killed  []atomic.Bool
}

func (s *session) Kill(i int, _ *struct{}) error {
	s.killed[i].Store(true)
	return s.servers.kill(i)
}

func (s *session) Restart(i int, _ *struct{}) error {
	s.killed[i].Store(false)
	return s.servers.restart(i)
}
