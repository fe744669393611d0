package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
)

// open returns a socket to a server, with TLS if the pool has it.
func (p *Pool) open(ctx context.Context, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if p.Wrap != nil {
		socket = p.Wrap(socket)
	}
	if p.TLS == nil {
		return socket, nil
	}
	host, _, _ := net.SplitHostPort(address) // it has been dialled
	secured := newTLSConn(socket, p.TLS(host))
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, secured.explain(fmt.Errorf("TLS handshake: %w", err))
	}
	return secured, nil
}

// tlsConn tells a server that will not have us from one that has merely gone.
type tlsConn struct {
	*tls.Conn
	asked    bool // the server asked for a certificate
	offered  bool // we had one to give
	accepted bool // the server has sent data
}

func newTLSConn(socket net.Conn, config *tls.Config) *tlsConn {
	c := &tlsConn{offered: len(config.Certificates) > 0}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		c.asked = true
		for i := range config.Certificates {
			if request.SupportsCertificate(&config.Certificates[i]) == nil {
				return &config.Certificates[i], nil
			}
		}
		return &tls.Certificate{}, nil
	}
	c.Conn = tls.Client(socket, config)
	return c
}

// Read watches for a late refusal: in TLS 1.3 our handshake ends before the
// server has judged our certificate.
func (c *tlsConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if c.accepted = c.accepted || n > 0; err != nil && !c.accepted {
		err = c.explain(err)
	}
	return n, err
}

// Write looks for that refusal too, since the server may have hung up after it.
func (c *tlsConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if err != nil && !c.accepted {
		_, readErr := c.Read(make([]byte, 1))
		if refusal, found := errors.AsType[Fatal](readErr); found {
			return n, refusal
		}
	}
	return n, err
}

func (c *tlsConn) explain(err error) error {
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return Fatal{errors.New("it does not speak TLS; set hbase.client.netty.tls.enabled to false")}
	}
	if invalid, found := errors.AsType[*tls.CertificateVerificationError](err); found {
		return Fatal{invalid.Err}
	}
	alert, found := errors.AsType[*net.OpError](err)
	switch {
	case !found || alert.Op != "remote error":
		return err
	case !c.asked:
		return Fatal{fmt.Errorf("it refused the handshake (%w); hbmr needs TLS 1.2 or later, with an ECDHE cipher suite", alert.Err)}
	case !c.offered:
		return Fatal{errors.New("it demands a client certificate; set hbase.rpc.tls.keystore.location")}
	}
	return Fatal{fmt.Errorf("it refused our certificate (%w); the one in hbase.rpc.tls.keystore.location must come from an authority that the server trusts, and name this machine", alert.Err)}
}

// explainHangUp finds out whether a server hung up because it speaks only TLS,
// which it does not say.
func (p *Pool) explainHangUp(ctx context.Context, address string, failure error) error {
	hungUp := errors.Is(failure, io.EOF) || errors.Is(failure, io.ErrUnexpectedEOF) || errors.Is(failure, syscall.ECONNRESET)
	if p.TLS != nil || !hungUp || p.answered.Load() {
		return failure
	}
	// The handshake ends at the server's certificate, so nothing is trusted.
	speaksTLS := errors.New("it demands TLS; set hbase.client.netty.tls.enabled and hbase.rpc.tls.truststore.location")
	probe := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: &tls.Config{
		InsecureSkipVerify: true,
		VerifyConnection:   func(tls.ConnectionState) error { return speaksTLS },
	}}
	if _, err := probe.DialContext(ctx, "tcp", address); errors.Is(err, speaksTLS) {
		return Fatal{speaksTLS}
	}
	return failure
}
