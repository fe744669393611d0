package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hbmr/hbmr/internal/auth"
)

const (
	kerberosPreamble = preambleStart + "\x51"

	handshakeTimeout = 20 * time.Second
	maxSASLToken     = 1 << 20
	// switchToSimple, as a token's length, says that the server has security off.
	switchToSimple = -88
)

var errNoSecurity = Fatal{errors.New("it does not use Kerberos; set hbase.security.authentication to simple for that cluster, " +
	"or allow both with hbase.ipc.client.fallback-to-simple-auth-allowed")}

// SASL says how a pool's connections authenticate.
type SASL struct {
	// Start returns a handshake with one of a host's services.
	Start func(ctx context.Context, host string, service Service) (auth.Mechanism, error)
	// AllowSimple accepts a server that has security off.
	AllowSimple bool

	tokens sync.Pool // of *[]byte
}

// authenticate takes a new connection through the preamble and SASL.
func (s *SASL) authenticate(ctx context.Context, c *conn, address string, service Service) (err error) {
	defer func() {
		if _, refused := errors.AsType[auth.Refusal](err); refused {
			err = Fatal{err}
		}
	}()
	host, _, _ := net.SplitHostPort(address) // it has been dialled
	mechanism, err := s.Start(ctx, host, service)
	if err != nil {
		return err
	}
	if err := c.socket.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	defer func() {
		if !stop() {
			err = context.Cause(ctx)
		}
	}()
	pending := []byte(kerberosPreamble)
	for challenge := []byte(nil); ; pending = nil {
		response, last, err := mechanism.Step(challenge)
		if err != nil {
			return err
		}
		if response != nil {
			if _, err := c.socket.Write(auth.AppendFrame(pending, response)); err != nil {
				return err
			}
		}
		if last { // a step that yields no token gets no reply
			c.layer, c.tokens = mechanism.Layer(), &s.tokens
			return nil
		}
		if challenge, err = c.readChallenge(); err != nil {
			return err
		}
	}
}

func (c *conn) readChallenge() ([]byte, error) {
	const success, failure = 0, 1
	start, err := c.reader.Peek(8)
	if err != nil {
		return nil, fmt.Errorf("no reply to the login: %w", err)
	}
	status, length := binary.BigEndian.Uint32(start), int32(binary.BigEndian.Uint32(start[4:]))
	switch {
	case status == success && length == switchToSimple:
		return nil, errNoSecurity
	case status != success && status != failure: // the length of a reply that refuses the preamble
		frame, err := c.readFrame(nil)
		if err == nil {
			_, err = c.parse(frame)
		}
		if err == nil {
			err = errMalformed
		}
		return nil, err
	}
	_, _ = c.reader.Discard(4) // they have been seen
	token, err := auth.ReadFrame(c.reader, maxSASLToken)
	if err != nil || status == success {
		return token, err
	}
	message, _ := auth.ReadFrame(c.reader, maxSASLToken) // the class says enough without it
	return nil, auth.Refusef("it refused our ticket (%s), and only its log says why; check that its clock and ours agree, "+
		"and that hbase.master.kerberos.principal and hbase.regionserver.kerberos.principal name it", NewException(string(token), string(message)).Error())
}

// write sends the parts of a message, as one token if the connection is protected.
func (c *conn) write(parts ...[]byte) error {
	if c.layer == nil {
		_, err := (*net.Buffers)(&parts).WriteTo(c.socket)
		return err
	}
	buffer, _ := c.tokens.Get().(*[]byte)
	if buffer == nil {
		buffer = new([]byte)
	}
	defer c.tokens.Put(buffer)
	*buffer = c.layer.Wrap(append((*buffer)[:0], 0, 0, 0, 0), parts...)
	binary.BigEndian.PutUint32(*buffer, uint32(len(*buffer)-4))
	_, err := c.socket.Write(*buffer)
	return err
}

// read returns the next reply. A server wraps each in one token, whatever its
// size, so it can be decrypted where it was read.
func (c *conn) read(buffer *[]byte) ([]byte, error) {
	frame, err := c.readFrame(buffer)
	if err != nil || c.layer == nil {
		return frame, err
	}
	if frame, err = c.layer.Unwrap(frame); err != nil {
		return nil, err
	}
	if len(frame) < 4 || int(binary.BigEndian.Uint32(frame)) != len(frame)-4 {
		return nil, errMalformed
	}
	return frame[4:], nil
}

// explainRefusal words a secured server's answer to simple authentication.
func explainRefusal(refusal *Exception) error {
	if refusal.refusal && strings.Contains(refusal.Message, "Authentication is required") {
		return Fatal{errors.New("it demands Kerberos; give its site files with --conf or --peer.conf, and run kinit or give a keytab")}
	}
	return refusal
}
