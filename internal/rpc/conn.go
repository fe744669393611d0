package rpc

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/internal/auth"
)

const (
	dialTimeout = 5 * time.Second
	// maxReply covers the largest row that a default server sends whole.
	maxReply = 1<<30 + 1<<20
	// refusalID is the call id of a reply that refuses the whole connection.
	refusalID = math.MaxUint32

	preambleStart      = "HBas\x00"
	simpleAuthPreamble = preambleStart + "\x50"
	codecWithTags      = "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags"
)

var errMalformed = errors.New("malformed reply")

// conn carries one call at a time. That needs no table of pending calls, gives
// each call its own deadline, and reads a reply straight into its buffer.
type conn struct {
	socket   net.Conn
	reader   *bufio.Reader
	greeting []byte // sent with the first call, since success has no reply
	lastID   uint32
	lastUsed time.Time

	layer  auth.Layer // nil unless SASL protects the messages
	tokens *sync.Pool
}

func (p *Pool) dial(ctx context.Context, address string, service Service) (*conn, error) {
	c, err := p.dialWith(ctx, p.SASL, address, service)
	if errors.Is(err, errNoSecurity) && p.SASL.AllowSimple {
		return p.dialWith(ctx, nil, address, service)
	}
	return c, err
}

func (p *Pool) dialWith(ctx context.Context, sasl *SASL, address string, service Service) (*conn, error) {
	preamble, user := []byte(simpleAuthPreamble), &pb.UserInformation{EffectiveUser: &p.user}
	if sasl != nil { // there, to name a user is to ask to act as another
		preamble, user = nil, nil
	}
	header, err := proto.Marshal(&pb.ConnectionHeader{
		UserInfo:                 user,
		ServiceName:              new(strings.TrimSuffix(string(service), onMaster)),
		CellBlockCodecClass:      new(codecWithTags),
		CellBlockCompressorClass: p.Compression.class,
		// A server treats a client that claims no version as an old one.
		VersionInfo: &pb.VersionInfo{
			Version: new("2.6.0"), VersionMajor: new(uint32(2)), VersionMinor: new(uint32(6)),
			Url: new("hbmr"), Revision: new(""), User: new(""), Date: new(""), SrcChecksum: new(""),
		},
	})
	if err != nil {
		return nil, err
	}
	socket, err := p.open(ctx, address)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket, reader: bufio.NewReader(socket), greeting: auth.AppendFrame(preamble, header)}
	if sasl != nil {
		if err := sasl.authenticate(ctx, c, address, service); err != nil {
			_ = socket.Close()
			return nil, err
		}
	}
	return c, nil
}

// exchange sends a call and reads its reply. After any error but an
// [Exception] that is not a refusal, the connection is unusable.
func (c *conn) exchange(ctx context.Context, call *Call, timeout time.Duration) (_ Reply, err error) {
	// The server answers at its deadline, so ours comes a little later.
	if err := c.socket.SetDeadline(time.Now().Add(timeout + timeout/8)); err != nil {
		return Reply{}, err
	}
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	defer func() {
		if !stop() {
			err = context.Cause(ctx)
		}
	}()
	if err := c.send(call, timeout); err != nil {
		return Reply{}, err
	}
	frame, err := c.read(call.Buffer)
	if err != nil {
		return Reply{}, err
	}
	return c.parse(frame)
}

func (c *conn) send(call *Call, timeout time.Duration) error {
	c.lastID++
	header := &pb.RequestHeader{
		CallId: &c.lastID, MethodName: &call.Method, RequestParam: new(true),
		Timeout: new(uint32(min(timeout.Milliseconds(), math.MaxInt32))),
	}
	if len(call.Cells) > 0 {
		header.CellBlockMeta = &pb.CellBlockMeta{Length: new(uint32(len(call.Cells)))}
	}
	encoded, err := proto.Marshal(header)
	if err != nil {
		return err
	}
	head := protowire.AppendBytes(make([]byte, 4, 64), encoded)
	head = protowire.AppendVarint(head, uint64(len(call.Request)))
	binary.BigEndian.PutUint32(head, uint32(len(head)-4+len(call.Request)+len(call.Cells)))

	greeting := c.greeting
	c.greeting = nil
	return c.write(greeting, head, call.Request, call.Cells)
}

func (c *conn) readFrame(buffer *[]byte) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(c.reader, prefix[:]); err != nil {
		return nil, fmt.Errorf("no reply: %w", err)
	}
	size := int(binary.BigEndian.Uint32(prefix[:]))
	if size > maxReply {
		return nil, fmt.Errorf("%w: it announces %d bytes, above the limit of %d; is this an HBase port?", errMalformed, size, maxReply)
	}
	if buffer == nil {
		buffer = new([]byte)
	}
	// The buffer grows with what arrives, not with what was announced.
	const step = 4 << 20
	frame := (*buffer)[:0]
	for len(frame) < size {
		have := len(frame)
		want := min(size, max(cap(frame), have+max(have, step)))
		frame = slices.Grow(frame, want-have)[:want]
		*buffer = frame
		if _, err := io.ReadFull(c.reader, frame[have:]); err != nil {
			return nil, fmt.Errorf("reply cut short: %w", err)
		}
	}
	return frame, nil
}

func (c *conn) parse(frame []byte) (Reply, error) {
	encoded, n := protowire.ConsumeBytes(frame)
	var header pb.ResponseHeader
	if n < 0 || proto.Unmarshal(encoded, &header) != nil {
		return Reply{}, errMalformed
	}
	refused := header.GetCallId() == refusalID
	if !refused && header.GetCallId() != c.lastID {
		return Reply{}, fmt.Errorf("%w: it answers call %d, not %d", errMalformed, header.GetCallId(), c.lastID)
	}
	if thrown := header.GetException(); thrown != nil {
		exception := NewException(thrown.GetExceptionClassName(), thrown.GetStackTrace())
		exception.doNotRetry, exception.refusal = thrown.GetDoNotRetry(), refused
		exception.overloaded = saysOverloaded(thrown.ProtoReflect().GetUnknown())
		return Reply{}, explainRefusal(exception)
	}
	message, m := protowire.ConsumeBytes(frame[n:])
	if m < 0 || len(frame)-n-m != int(header.GetCellBlockMeta().GetLength()) {
		return Reply{}, errMalformed
	}
	return Reply{Message: message, Cells: frame[n+m:]}, nil
}
