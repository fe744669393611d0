package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hbmr/hbmr/internal/wait"
)

// maxIdleClients bounds the NameNode connections that are kept for reuse. Each open
// file has one, and each of many workers may merge several files.
const maxIdleClients = 256

// hdfsPool lends the clients of one HDFS.
type hdfsPool struct {
	settings hdfsSettings
	answered atomic.Bool

	mu     sync.Mutex
	idle   []*hdfsClient
	active int // the NameNode that answered last
	closed bool
	// blocks is what the last NameNode called for; nil until one has answered.
	blocks atomic.Pointer[blockProtection]
}

// with runs call on a borrowed client, and on others after a network error.
func (p *hdfsPool) with(ctx context.Context, call func(*hdfsClient) error) error {
	return p.borrowing(ctx, func(c *hdfsClient) error {
		defer p.release(c)
		return c.do(ctx, func() error { return call(c) })
	})
}

// borrowing gives try a client to release, until it meets no network error. An
// HDFS that has never answered is not waited for, since its address may be wrong.
func (p *hdfsPool) borrowing(ctx context.Context, try func(*hdfsClient) error) error {
	for trouble := (outage{}); ; {
		c, err := p.borrow(ctx)
		if err == nil {
			p.answered.Store(true)
			err = try(c)
		}
		if err == nil || !p.answered.Load() {
			return err
		}
		if err := trouble.outlast(ctx, err); err != nil {
			return err
		}
	}
}

func (p *hdfsPool) borrow(ctx context.Context) (c *hdfsClient, err error) {
	var stale []*hdfsClient
	p.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(c *hdfsClient) bool {
		healthy := c.healthy()
		if !healthy {
			stale = append(stale, c)
		}
		return !healthy
	})
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	closed, first := p.closed, p.active
	p.mu.Unlock()
	for _, c := range stale {
		c.close()
	}
	switch {
	case c != nil:
		return c, nil
	case closed:
		return nil, fs.ErrClosed
	}
	return p.connect(ctx, first)
}

func (p *hdfsPool) release(c *hdfsClient) {
	p.mu.Lock()
	keep := !p.closed && c.healthy() && len(p.idle) < maxIdleClients
	if keep {
		p.idle = append(p.idle, c)
	}
	if p.mu.Unlock(); !keep {
		c.close()
	}
}

// Close ends the idle clients, and the others as they come back.
func (p *hdfsPool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.close()
	}
	if p.idle, p.closed = nil, true; p.settings.security != nil {
		p.settings.security.logOut()
	}
	return nil
}

// connect finds the active NameNode. It gives each a turn to come first, and
// goes on while one of several is up, as a failover may be under way.
func (p *hdfsPool) connect(ctx context.Context, first int) (*hdfsClient, error) {
	all := p.settings.nameNodes
	limited, cancel := context.WithTimeoutCause(ctx, contactTimeout+time.Second, networkError("call", errors.New("no answer")))
	defer cancel()
	var failure error
	for turn := first; ; turn++ {
		start := turn % len(all)
		c, err := p.tryConnect(limited, slices.Concat(all[start:], all[:start]))
		reached := c.nameNode.Load()
		if err == nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.active = slices.Index(all, *reached)
			return c, nil
		}
		if c.close(); !isNetworkError(err) {
			return nil, err
		}
		if failure == nil || limited.Err() == nil {
			failure = err
		}
		if reached == nil || len(all) == 1 || wait.Sleep(limited, 250*time.Millisecond) != nil {
			break
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("no active NameNode at %s; check the address, or give hdfs-site.xml with --conf: %w",
		strings.Join(all, ", "), failure)
}

func (p *hdfsPool) tryConnect(ctx context.Context, addresses []string) (*hdfsClient, error) {
	security := p.settings.security
	c := &hdfsClient{born: time.Now(), blocks: *cmp.Or(p.blocks.Load(), new(security.protectBlocks(false, false)))}
	c.alive, c.cut = context.WithCancel(context.Background())
	c.patience.Store(int64(contactTimeout) / int64(len(addresses)))
	err := c.do(ctx, func() (err error) {
		options := hdfs.ClientOptions{
			Addresses: addresses, User: p.settings.user, UseDatanodeHostname: p.settings.dataNodeHostname,
			NamenodeDialFunc: func(_ context.Context, _, address string) (net.Conn, error) { return c.dialNameNode(address, security) },
			DatanodeDialFunc: func(_ context.Context, _, address string) (net.Conn, error) { return c.dialDataNode(address, security) },
		}
		c.blocks.apply(&options)
		if security != nil { // the library learns only our name: see hdfsSecurity.authenticate
			login, err := security.login()
			if err != nil {
				return err
			}
			options.User = login.String()
		}
		if c.Client, err = hdfs.NewClient(options); err == nil {
			c.defaults, err = c.ServerDefaults()
		}
		// A refusal of the whole connection answers no call, and the library drops its text.
		if err != nil && err.Error() == "unexpected sequence number" {
			return refusedConnection(*c.nameNode.Load(), security)
		}
		return err
	})
	// The library's options are fixed before the NameNode has had its say.
	if due := security.protectBlocks(c.defaults.EncryptDataTransfer, c.fellBack.Load()); err == nil && due != c.blocks {
		c.close()
		p.blocks.Store(&due)
		return p.tryConnect(ctx, addresses)
	}
	c.patience.Store(int64(stallTimeout))
	c.trouble.Store(nil)
	c.refusal.Store(nil)
	c.connected.Store(true)
	return c, err
}
