package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
)

const (
	saslPreamble = "hrpc\x09\x00\xdf"
	saslCallID   = -33
	// maxNameNodeReply is Hadoop's ipc.maximum.response.length.
	maxNameNodeReply = 128 << 20
)

// saslConn is a NameNode connection that has logged in. The library above it
// speaks as if there were no security.
type saslConn struct {
	net.Conn
	layer    auth.Layer // nil if only the login is protected
	preamble int        // the bytes of the library's own that are still to be dropped
	unread   []byte
}

// authenticate logs in on a new connection. The library could, but it sends its
// requests unprotected at every level, and accepts whichever level is offered.
func (s *hdfsSecurity) authenticate(ctx context.Context, socket net.Conn, address string) (net.Conn, error) {
	c := &saslConn{Conn: socket, preamble: len(saslPreamble)}
	if _, err := socket.Write([]byte(saslPreamble)); err != nil {
		return nil, err
	}
	reply, err := c.ask(&pb2.HadoopSasl{State: pb2.HadoopSasl_NEGOTIATE.Enum()})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(reply.Methods, func(m *pb2.HadoopSasl_Method) bool { return m.GetName() == "KERBEROS" })
	if i < 0 {
		return nil, errNoSecurity
	}
	host, _, _ := net.SplitHostPort(address) // it has been dialled
	mechanism, err := s.start(ctx, host, reply.Methods[i].GetService(), reply.Methods[i].GetHost())
	if err != nil {
		return nil, err
	}
	request := &pb2.HadoopSasl{State: pb2.HadoopSasl_INITIATE.Enum(), Methods: reply.Methods[i : i+1]}
	for last := false; !last; request = (&pb2.HadoopSasl{State: pb2.HadoopSasl_RESPONSE.Enum()}) {
		if request.Token, last, err = mechanism.Step(reply.Token); err != nil {
			return nil, err
		}
		if reply, err = c.ask(request); err != nil {
			return nil, err
		}
	}
	if reply.GetState() != pb2.HadoopSasl_SUCCESS {
		return nil, fmt.Errorf("the login ends in the state %s", reply.GetState())
	}
	c.layer = mechanism.Layer()
	return c, nil
}

func (c *saslConn) ask(request *pb2.HadoopSasl) (*pb2.HadoopSasl, error) {
	if err := c.send(request); err != nil {
		return nil, err
	}
	return c.receive()
}

func (c *saslConn) send(request *pb2.HadoopSasl) error {
	var packet bytes.Buffer
	header := &pb2.HadoopCall{Kind: new(uint32(2)), Operation: new(uint32(0)), CallId: new(int32(saslCallID)), ClientId: []byte{}}
	for _, part := range []proto.Message{header, request} {
		if _, err := protodelim.MarshalTo(&packet, part); err != nil {
			return err
		}
	}
	_, err := c.Conn.Write(auth.AppendFrame(nil, packet.Bytes()))
	return err
}

func (c *saslConn) receive() (*pb2.HadoopSasl, error) {
	packet, err := auth.ReadFrame(c.Conn, maxNameNodeReply)
	if err != nil {
		return nil, err
	}
	parts, options := bytes.NewReader(packet), protodelim.UnmarshalOptions{MaxSize: int64(len(packet))}
	var header pb2.HadoopReply
	var reply pb2.HadoopSasl
	if err := options.UnmarshalFrom(parts, &header); err != nil {
		return nil, errMalformedSASL
	}
	if header.GetStatus() != 0 {
		message, _, _ := strings.Cut(strings.TrimSpace(header.GetMessage()), "\n")
		if strings.HasSuffix(header.GetException(), "RetriableException") || strings.HasSuffix(header.GetException(), "StandbyException") {
			return nil, errors.New(message)
		}
		return nil, auth.Refusef("it refused our ticket (%s); check that its clock and ours agree, and see its log", message)
	}
	if err := options.UnmarshalFrom(parts, &reply); err != nil {
		return nil, errMalformedSASL
	}
	return &reply, nil
}

// errMalformedSASL also hides an io.EOF, which the library would take for a proper end.
var errMalformedSASL = errors.New("malformed SASL reply")

func (c *saslConn) Write(b []byte) (_ int, err error) {
	dropped := min(c.preamble, len(b))
	c.preamble -= dropped
	switch rest := b[dropped:]; {
	case len(rest) == 0:
	case c.layer == nil:
		_, err = c.Conn.Write(rest)
	default:
		err = c.send(&pb2.HadoopSasl{State: pb2.HadoopSasl_WRAP.Enum(), Token: c.layer.Wrap(nil, rest)})
	}
	if err != nil {
		return 0, err
	}
	return len(b), nil
}

func (c *saslConn) Read(b []byte) (int, error) {
	if c.layer == nil {
		return c.Conn.Read(b)
	}
	for len(c.unread) == 0 {
		reply, err := c.receive()
		if err == nil {
			c.unread, err = c.layer.Unwrap(reply.Token)
		}
		if err != nil {
			return 0, networkError("read", err)
		}
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
