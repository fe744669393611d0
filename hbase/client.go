// Package hbase is a client for one cluster: its schemas and regions, scans
// that survive any failure with no gap and no repeat, and pipelined writes.
//
// It uses gohbase's messages over its own connections, because gohbase's client
// cannot carry tags and can skip rows after a lost reply.
package hbase

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/rpc"
)

// connectTimeout bounds the first contact with a cluster. Once a job runs, it
// is far more patient: see retry.
const connectTimeout = 10 * time.Second

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	config   *conf.Config
	registry *registry
	pool     *rpc.Pool
	regions  regionCache
	retries  int
	pause    time.Duration
	log      *slog.Logger
	id       string
	hbase1   string // the version, if it is 1.x
	logOut   context.CancelFunc

	replyBuffers sync.Pool // of *replyBuffers
	multis       sync.Pool // of *multi
	gates        sync.Map  // of *gate, by server
}

// Connect reaches the cluster that config describes, or fails within ten
// seconds. Retries are logged at Debug; log may be nil.
func Connect(ctx context.Context, config *conf.Config, log *slog.Logger) (*Client, error) {
	timeout, timeoutErr := config.Int("hbase.rpc.timeout", 60_000)
	retries, retriesErr := config.Int("hbase.client.retries.number", defaultRetries)
	pause, pauseErr := config.Int("hbase.client.pause", 100)
	if err := errors.Join(timeoutErr, retriesErr, pauseErr); err != nil {
		return nil, err
	}
	if timeout <= 0 { // Java's "no timeout"; a call must still end some day
		timeout = (24 * time.Hour).Milliseconds()
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	c := &Client{
		config: config, log: log, logOut: func() {},
		pool:    rpc.NewPool(conf.HadoopUser(), time.Duration(timeout)*time.Millisecond),
		retries: int(retries), pause: time.Duration(max(pause, 1)) * time.Millisecond,
	}
	if err := c.chooseCompression(); err != nil {
		return nil, err
	}
	var err error
	if c.pool.TLS, err = loadTLS(config); err != nil {
		return nil, err
	}
	if c.registry, err = newRegistry(config, c.pool); err != nil {
		return nil, err
	}
	if err := c.logIn(ctx); err != nil {
		return nil, err
	}
	if err := c.greet(ctx); err != nil {
		c.Close()
		if _, explained := errors.AsType[rpc.Fatal](err); !explained {
			err = fmt.Errorf("%w; check that it runs, and --zk, --bootstrap or the hbase-site.xml in use%s", err, c.pool.Compression.Advice())
		}
		return nil, fmt.Errorf("cannot reach HBase at %s: %w", c, err)
	}
	return c, nil
}

// greet proves that the registry, the master and hbase:meta all answer.
func (c *Client) greet(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("no answer in %s", connectTimeout))
	defer cancel()
	err := c.retrying(ctx, func() error {
		found, err := c.registry.current(ctx)
		c.id = found.clusterID
		return err
	})
	if err != nil {
		return err
	}
	if err := c.callMaster(ctx, "IsMasterRunning", &pb.IsMasterRunningRequest{}, &pb.IsMasterRunningResponse{}); err != nil {
		return err
	}
	err = c.retrying(ctx, func() error {
		_, err := c.firstRow(ctx, metaTable(), metaScan("table", "state"), []byte("hbase:namespace"))
		return err
	})
	if rpc.Threw(err, "NoSuchColumnFamilyException") {
		return c.adoptHBase1(ctx)
	}
	return err
}

// ID returns the cluster's unique id.
func (c *Client) ID() string { return c.id }

// Config returns the configuration that the client was made from.
func (c *Client) Config() *conf.Config { return c.config }

// String returns the cluster's key, or its bootstrap servers.
func (c *Client) String() string { return c.registry.String() }

// Close releases the connections. No call may be running.
func (c *Client) Close() {
	c.pool.Close()
	c.logOut()
}
