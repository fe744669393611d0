package storage

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hbmr/hbmr/internal/auth"
)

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
	// refusal is the last failed login, which the library takes for a failure of the network.
	refusal atomic.Pointer[auth.Refusal]
	born    time.Time
	// connected says that a NameNode has answered it.
	connected atomic.Bool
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

var errErasureCoded = errors.New("erasure coding is not supported; use a folder with the REPLICATION policy")

// explain gives a library error its kind, and the NameNode's own words.
func (c *hdfsClient) explain(err error) error {
	if err = bare(err); err == nil {
		return nil
	}
	var remote hdfs.Error
	if errors.As(err, &remote) {
		return explainException(remote)
	}
	switch refusal := c.refusal.Load(); {
	case refusal != nil:
		return *refusal
	case strings.HasPrefix(err.Error(), "no available namenodes"), strings.HasPrefix(err.Error(), "no namenode addresses"):
		if trouble := c.trouble.Load(); trouble != nil {
			return trouble
		}
		return networkError("call", errors.New("every NameNode is on standby"))
	case errors.Is(err, hdfs.ErrErasureCoded):
		return errErasureCoded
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
	// The library would dial a failed NameNode again, and wait for it as for one that is well.
	if trouble := c.trouble.Load(); trouble != nil && c.connected.Load() {
		return nil, trouble
	}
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
		c.refusal.Store(&auth.Refusal{Err: err})
		return nil, err
	}
	conn, err := c.dial(address, false)
	if err != nil || security == nil || c.fellBack.Load() || c.blocks.least != 0 || isPrivileged(address) {
		return conn, err
	}
	return &unprotectedConn{Conn: conn, refusal: &c.refusal}, nil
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
