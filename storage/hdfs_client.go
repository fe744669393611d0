package storage

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/internal/wait"
)

// maxIdleClients bounds the NameNode connections that are kept for reuse.
const maxIdleClients = 16

// maxClientAge is well within the life of the key that encrypts blocks in
// transit, which the library fetches only once.
const maxClientAge = time.Hour

// hdfsClient is a library client that serves one caller at a time. The library
// takes no context and runs its calls in turn, so a client of one's own is what
// lets callers work side by side, and lets one stop by cutting its connections.
type hdfsClient struct {
	*hdfs.Client
	defaults hdfs.ServerDefaults
	blocks   blockProtection
	fellBack atomic.Bool // to simple authentication

	alive    context.Context // its connections close when this ends
	cut      context.CancelFunc
	patience atomic.Int64
	nameNode atomic.Pointer[string] // the last that took a connection
	// trouble is the last failure to reach a NameNode. The library keeps only
	// its text, and then shuns that NameNode for seconds.
	trouble atomic.Pointer[net.OpError]
	// refusal is the last failed login, which the library reduces to text too.
	refusal atomic.Pointer[auth.Refusal]
	born    time.Time
}

// do runs call, and stops it if ctx ends. After an error the client is fit
// only for release.
func (c *hdfsClient) do(ctx context.Context, call func() error) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, c.cut)
	err := call()
	if !stop() {
		if c.cut(); err != nil {
			return context.Cause(ctx)
		}
	}
	return c.explain(err)
}

// explain gives a library error its kind, and the NameNode's own words.
func (c *hdfsClient) explain(err error) error {
	if err = bare(err); err == nil {
		return nil
	}
	var remote hdfs.Error
	if errors.As(err, &remote) {
		return explainException(remote)
	}
	switch {
	case strings.HasPrefix(err.Error(), "no available namenodes"), strings.HasPrefix(err.Error(), "no namenode addresses"):
		if refusal := c.refusal.Load(); refusal != nil {
			return *refusal
		}
		if trouble := c.trouble.Load(); trouble != nil {
			return trouble
		}
		return networkError("call", errors.New("every NameNode is on standby"))
	case hdfs.IsErrWritePipelineFailed(err):
		return networkError("send", err)
	}
	return err
}

func explainException(remote hdfs.Error) error {
	class := remote.Exception()[strings.LastIndex(remote.Exception(), ".")+1:]
	message, _, _ := strings.Cut(remote.Message(), "\n")
	switch err := fmt.Errorf("%s: %s", class, message); class {
	case "FileNotFoundException":
		return fs.ErrNotExist
	case "AccessControlException":
		if strings.Contains(message, "is not a directory") {
			return fs.ErrNotExist
		}
		return fmt.Errorf("%w: %s", fs.ErrPermission, message)
	case "RetriableException", "NotReplicatedYetException":
		return networkError("call", err)
	default:
		return err
	}
}

func (c *hdfsClient) dial(address string, isNameNode bool) (net.Conn, error) {
	conn := &hdfsConn{}
	if isNameNode {
		conn.trouble = &c.trouble
	}
	dialer := net.Dialer{Timeout: min(dialTimeout, time.Duration(c.patience.Load()))}
	raw, err := dialer.DialContext(c.alive, "tcp", address)
	if err != nil {
		return nil, conn.note(err)
	}
	if isNameNode {
		c.nameNode.Store(&address)
	}
	conn.Conn = watchedConn{raw, &c.patience}
	conn.reader = bufio.NewReader(conn.Conn)
	conn.detach = context.AfterFunc(c.alive, func() { raw.Close() })
	return conn, nil
}

// dialNameNode also logs in, unless security is nil.
func (c *hdfsClient) dialNameNode(address string, security *hdfsSecurity) (net.Conn, error) {
	conn, err := c.dial(address, true)
	if err != nil || security == nil {
		return conn, err
	}
	secured, err := security.authenticate(c.alive, conn, address)
	if err == nil {
		return secured, nil
	}
	conn.Close()
	if errors.Is(err, errNoSecurity) && security.allowSimple {
		c.fellBack.Store(true)
		return c.dial(address, true)
	}
	if _, refused := errors.AsType[auth.Refusal](err); refused {
		c.refusal.Store(&auth.Refusal{Err: fmt.Errorf("NameNode %s: %w", address, err)})
	} else {
		c.trouble.Store(&net.OpError{Op: "log in", Addr: conn.RemoteAddr(), Err: err})
	}
	return nil, err
}

func (c *hdfsClient) dialDataNode(address string, security *hdfsSecurity) (net.Conn, error) {
	if err := c.blocks.check(address); err != nil {
		return nil, err
	}
	conn, err := c.dial(address, false)
	if err != nil || security == nil || c.fellBack.Load() || c.blocks.least != 0 {
		return conn, err
	}
	return &unprotectedConn{Conn: conn}, nil
}

// hdfsConn is a connection to a NameNode or a DataNode.
type hdfsConn struct {
	net.Conn
	// reader fetches a packet's header and checksums in one system call, where
	// the library makes three. Most of the packet's data goes past it.
	reader  *bufio.Reader
	detach  func() bool
	trouble *atomic.Pointer[net.OpError] // nil for a DataNode
}

// Read never returns io.EOF. No reply ends that way, and the library would
// take it for the end of a block and ask the same DataNode again, for ever.
func (c *hdfsConn) Read(b []byte) (int, error) {
	n, err := c.reader.Read(b)
	if err == io.EOF {
		err = &net.OpError{Op: "read", Net: "tcp", Addr: c.RemoteAddr(), Err: errors.New("the server closed the connection")}
	}
	return n, c.note(err)
}

func (c *hdfsConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	return n, c.note(err)
}

func (c *hdfsConn) Close() error {
	c.detach()
	return c.Conn.Close()
}

func (c *hdfsConn) note(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok && c.trouble != nil {
		c.trouble.Store(failure)
	}
	return err
}

func (c *hdfsClient) healthy() bool {
	return c.alive.Err() == nil && c.trouble.Load() == nil && c.refusal.Load() == nil && time.Since(c.born) < maxClientAge
}

func (c *hdfsClient) close() {
	if c.cut(); c.Client != nil {
		c.Close()
	}
}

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

func (p *hdfsPool) borrow(ctx context.Context) (*hdfsClient, error) {
	p.mu.Lock()
	for len(p.idle) > 0 {
		c := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; c.healthy() {
			p.mu.Unlock()
			return c, nil
		}
		c.close()
	}
	closed, first := p.closed, p.active
	p.mu.Unlock()
	if closed {
		return nil, fs.ErrClosed
	}
	return p.connect(ctx, first)
}

func (p *hdfsPool) release(c *hdfsClient) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || !c.healthy() || len(p.idle) == maxIdleClients {
		c.close()
		return
	}
	p.idle = append(p.idle, c)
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
	return c, err
}
