package storage

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hbmr/hbmr/internal/auth"
)

// blockProtection is what a client demands of DataNodes.
type blockProtection struct {
	// least is 0 for no SASL. The library takes a DataNode's best offer from there up.
	least auth.Protection
	// everyPort says that even a DataNode on a privileged port takes SASL.
	everyPort bool
}

// protectBlocks combines the configuration, which may be nil, with what a NameNode
// has shown: that it demands encryption, or that we fell back to simple authentication.
func (s *hdfsSecurity) protectBlocks(encrypts, fellBack bool) blockProtection {
	switch secured := s != nil && !fellBack; {
	case encrypts || secured && s.encrypted:
		return blockProtection{auth.Privacy, true}
	case secured && len(s.transfer.Levels) > 0:
		return blockProtection{least: slices.Min(s.transfer.Levels)}
	}
	return blockProtection{}
}

func (b blockProtection) apply(options *hdfs.ClientOptions) {
	options.DataTransferProtection, options.SkipSaslForPrivilegedDatanodePorts = b.least.String(), !b.everyPort
}

// check refuses a DataNode that would get our blocks with less protection than
// was asked for. A privileged port is worth only the lowest level.
func (b blockProtection) check(dataNode string) error {
	if isPrivileged(dataNode) && !b.everyPort && b.least > auth.Authentication {
		return fmt.Errorf("DataNode %s is on a privileged port, where blocks travel unprotected, and %s is %s; set it to authentication to accept that",
			dataNode, transferKey, b.least)
	}
	return nil
}

func isPrivileged(address string) bool {
	const firstOrdinaryPort = 1024
	_, text, _ := net.SplitHostPort(address) // a bad address fails when it is dialled
	port, err := strconv.Atoi(text)
	return err == nil && port < firstOrdinaryPort
}

// unprotectedConn goes to a secured DataNode on an ordinary port without SASL.
// If it demands that, it hangs up without a word.
type unprotectedConn struct {
	net.Conn
	refusal  *atomic.Pointer[auth.Refusal]
	answered bool
}

func (c *unprotectedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.answered = c.answered || n > 0; err != nil && !c.answered && !os.IsTimeout(err) {
		refusal := fmt.Errorf("DataNode %s hung up without an answer; if the cluster sets %s, set it here too", c.RemoteAddr(), transferKey)
		c.refusal.Store(&auth.Refusal{Err: refusal})
	}
	return n, err
}
