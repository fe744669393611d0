// Package rpc speaks HBase's wire protocol. It sends each call once: what to
// do after a failure is the caller's decision, which [Classify] informs.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
)

// Service is one of the sets of methods that a server offers.
type Service string

// The services of region servers and of the master.
const (
	ClientService Service = "ClientService"
	AdminService  Service = "AdminService"
	MasterService Service = "MasterService"
	// RegistryService tells where the master and hbase:meta are.
	RegistryService Service = "ClientMetaService"
	// MasterRegistryService is the same on a master, for a login that tells the two apart.
	MasterRegistryService Service = RegistryService + onMaster

	onMaster = " on a master"
)

// CallsPerServer bounds a pool's calls in flight to one server. It is a third
// of a default server's handlers.
const CallsPerServer = 10

// maxIdle is how long a connection is kept unused. Servers and firewalls drop
// idle ones without telling us.
const maxIdle = 15 * time.Second

// Call is one request.
type Call struct {
	Address string
	Service Service
	Method  string
	Request []byte // the encoded message
	Cells   []byte // the cell block, if any
	// Buffer, if set, is reused for the reply, and grown as needed.
	Buffer *[]byte
	// Timeout, if set, replaces the pool's.
	Timeout time.Duration
}

// Reply is a call's answer. Both parts lie in the call's Buffer.
type Reply struct {
	Message []byte
	Cells   []byte
}

// Pool holds the connections to one cluster. It is safe for concurrent use.
type Pool struct {
	// Wrap, if set, is put around each new connection before its first byte.
	Wrap func(net.Conn) net.Conn
	// TLS, if set, returns new settings for a connection to host.
	TLS func(host string) *tls.Config
	// SASL, if set, replaces simple authentication.
	SASL *SASL
	// Compression must be set before the first call.
	Compression Compression

	packed   sync.Pool   // of *packedCall
	answered atomic.Bool // some call has succeeded
	user     string
	timeout  time.Duration

	mu      sync.Mutex
	servers map[string]*server
}

type server struct {
	slots chan struct{}
	idle  map[Service][]*conn
}

// NewPool returns a pool whose calls are made as user and end after timeout.
func NewPool(user string, timeout time.Duration) *Pool {
	return &Pool{user: user, timeout: timeout, servers: map[string]*server{}}
}

// Do sends a call, once a slot on its server is free, and returns the reply.
func (p *Pool) Do(ctx context.Context, call Call) (Reply, error) {
	s := p.server(call.Address)
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return Reply{}, context.Cause(ctx)
	}
	reply, err := p.exchangePacked(ctx, s, call)
	if err != nil {
		return Reply{}, fmt.Errorf("server %s: %w", call.Address, p.explainHangUp(ctx, call.Address, err))
	}
	p.answered.Store(true)
	return reply, nil
}

// Invoke is Do with the messages encoded and decoded. It returns the reply's cell block.
func (p *Pool) Invoke(ctx context.Context, call Call, request, response proto.Message) (cells []byte, err error) {
	if call.Request, err = proto.Marshal(request); err != nil {
		return nil, err
	}
	reply, err := p.Do(ctx, call)
	if err != nil {
		return nil, err
	}
	if err := proto.Unmarshal(reply.Message, response); err != nil {
		return nil, fmt.Errorf("server %s: %w: %w", call.Address, errMalformed, err)
	}
	return reply.Cells, nil
}

func (p *Pool) exchange(ctx context.Context, s *server, call *Call) (_ Reply, err error) {
	c := p.takeIdle(s, call.Service)
	if c == nil {
		if c, err = p.dial(ctx, call.Address, call.Service); err != nil {
			return Reply{}, err
		}
	}
	timeout := p.timeout
	if call.Timeout > 0 {
		timeout = call.Timeout
	}
	reply, err := c.exchange(ctx, call, timeout)
	if exception, answered := errors.AsType[*Exception](err); err != nil && (!answered || exception.refusal) {
		_ = c.socket.Close()
		return Reply{}, err
	}
	c.lastUsed = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	s.idle[call.Service] = append(s.idle[call.Service], c)
	return reply, err
}

func (p *Pool) server(address string) *server {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.servers[address]
	if s == nil {
		s = &server{slots: make(chan struct{}, CallsPerServer), idle: map[Service][]*conn{}}
		p.servers[address] = s
	}
	return s
}

func (p *Pool) takeIdle(s *server, service Service) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(s.idle[service]) > 0 {
		last := len(s.idle[service]) - 1
		c := s.idle[service][last]
		s.idle[service] = s.idle[service][:last]
		if time.Since(c.lastUsed) < maxIdle {
			return c
		}
		_ = c.socket.Close()
	}
	return nil
}

// Close closes the connections. No call may be running.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.servers {
		for _, idle := range s.idle {
			for _, c := range idle {
				_ = c.socket.Close()
			}
		}
		clear(s.idle)
	}
}
