package hbase

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tsuna/gohbase/pb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/schema"
)

const (
	// A call is sent at this many bytes, or at this many mutations, which stays
	// below the 5,000 at which a server complains.
	callSize    = 1 << 20
	callActions = 4000
	// callsPerWriter are in flight while the next is being filled.
	callsPerWriter = 2
	// maxBuffered bounds what a writer gathers over all regions.
	maxBuffered = 4 << 20
)

// Durability says how a server logs a write. The zero value follows the table.
type Durability int32

// SkipWAL leaves writes in memory until the table is flushed.
const SkipWAL = Durability(pb.MutationProto_SKIP_WAL)

// ParseDurability reads one of HBase's names, such as ASYNC_WAL, in any case.
func ParseDurability(name string) (Durability, error) {
	value, found := pb.MutationProto_Durability_value[strings.ToUpper(name)]
	if !found {
		return 0, fmt.Errorf("%q is not a durability: write USE_DEFAULT, SKIP_WAL, ASYNC_WAL, SYNC_WAL or FSYNC_WAL", name)
	}
	return Durability(value), nil
}

// WriteOptions applies to every mutation of a [Writer].
type WriteOptions struct {
	Durability Durability
	// Origin is the id of a cluster that has these cells already, so that
	// replication does not send them there.
	Origin   string
	CallSize CallSize
	// Security is the cluster's. Where it enforces them, ACLs and visibility
	// expressions are sent in the way that any user may.
	Security Security
}

// encode returns the MutationProto fields that the options stand for.
func (o WriteOptions) encode() ([]byte, error) {
	var shared pb.MutationProto
	if o.Durability != 0 {
		shared.Durability = pb.MutationProto_Durability(o.Durability).Enum()
	}
	if o.Origin != "" {
		id, err := hex.DecodeString(strings.ReplaceAll(o.Origin, "-", ""))
		if err != nil || len(id) != 16 {
			return nil, fmt.Errorf("the cluster id %q is not a UUID", o.Origin)
		}
		listOfOne := append(binary.BigEndian.AppendUint32(nil, 1), id...)
		shared.Attribute = []*pb.NameBytesPair{{Name: new("_cs.id"), Value: listOfOne}}
	}
	return proto.Marshal(&shared)
}

// Writer stores cells as they are: timestamps, markers and tags. Each is
// written at least once. The cells of a row in one Write go in one call. Calls
// overlap, so of two cells with equal keys either may win.
//
// A Writer belongs to one goroutine, and ends with Close or Abort.
type Writer struct {
	client *Client
	table  schema.TableName
	suffix []byte // the encoded fields that all mutations share
	// A call is sent at either of these.
	callBytes, callActions int

	ctx    context.Context // ends at the first failure
	cancel context.CancelFunc
	calls  *errgroup.Group

	protector *protector // nil unless the cluster has cell security

	filling  map[*location]*multi
	current  *multi
	buffered int
}

// NewWriter returns a writer whose calls end with ctx.
func (c *Client) NewWriter(ctx context.Context, table schema.TableName, options WriteOptions) (*Writer, error) {
	suffix, err := options.encode()
	if err != nil {
		return nil, err
	}
	w := &Writer{client: c, table: table, suffix: suffix, protector: newProtector(options.Security), filling: map[*location]*multi{}}
	w.callBytes, w.callActions = options.CallSize.bytes(callSize), options.CallSize.rows(callActions)
	ctx, w.cancel = context.WithCancel(ctx)
	w.calls, w.ctx = errgroup.WithContext(ctx)
	w.calls.SetLimit(callsPerWriter)
	return w, nil
}

// Write queues a copy of the cells. It blocks while the servers are behind,
// and reports an earlier call's failure.
func (w *Writer) Write(cells cell.Block) error {
	for len(cells) > 0 {
		row, _ := cells.CutRow()
		if key := row.First().Row(); w.current == nil || !w.current.region.Rows.Contains(key) {
			if err := w.switchTo(key); err != nil {
				return err
			}
		}
		before, added := len(w.current.cells), len(row)
		if w.protector == nil {
			w.current.addRow(row)
		} else {
			added = w.protector.addRow(w.current, row)
		}
		cells, w.buffered = cells[added:], w.buffered+len(w.current.cells)-before
		if added < len(row) || len(w.current.cells) >= w.callBytes || len(w.current.actions) >= w.callActions {
			w.send(w.current)
		} else if w.buffered >= maxBuffered {
			w.sendAll()
		}
	}
	return context.Cause(w.ctx)
}

// Close returns once the servers have acknowledged every cell.
func (w *Writer) Close() error {
	defer w.cancel()
	w.sendAll()
	return w.calls.Wait()
}

// Abort stops the calls. Some of the cells may have been written.
func (w *Writer) Abort() {
	w.cancel()
	_ = w.calls.Wait() // the caller has an error of its own
}

func (w *Writer) switchTo(row []byte) error {
	var region *location
	err := w.client.retrying(w.ctx, func() (err error) {
		region, err = w.client.locate(w.ctx, w.table, row)
		return err
	})
	if err != nil {
		err = w.failure(row, err)
		w.calls.Go(func() error { return err }) // so that Close reports it too
		return err
	}
	if w.current = w.filling[region]; w.current == nil {
		w.current = w.client.newMulti(region)
		w.filling[region] = w.current
	}
	return nil
}

func (w *Writer) sendAll() {
	for _, m := range w.filling {
		w.send(m)
	}
}

func (w *Writer) send(m *multi) {
	delete(w.filling, m.region)
	w.current, w.buffered = nil, w.buffered-len(m.cells)
	w.calls.Go(func() error { return w.deliver(m) })
}

// deliver sends m, and then whatever of it was not acknowledged, to wherever
// its rows are by then.
func (w *Writer) deliver(m *multi) error {
	limit := len(m.actions)
	for budget := (retry{client: w.client}); ; {
		before := len(m.actions)
		limit = min(limit, budget.shrink(before))
		failure := w.try(m, limit)
		if len(m.actions) == 0 {
			w.client.multis.Put(m)
			return nil
		}
		if len(m.actions) < before {
			budget.reset()
		}
		if failure == nil {
			continue
		}
		if err := budget.wait(w.ctx, failure); err != nil {
			return w.failure(m.cells.First().Row(), err)
		}
	}
}

// try makes one call with those of m's actions that lie in its first row's
// region, or about limit of them, and removes the acknowledged ones from m.
func (w *Writer) try(m *multi, limit int) error {
	region, err := w.client.locate(w.ctx, w.table, m.cells.First().Row())
	if err != nil {
		return err
	}
	count := len(m.actions)
	if region != m.region || m.straddles {
		m.region, count = region, m.moveToFront(region.Rows)
		m.straddles = count < len(m.actions)
	}
	for limit < count && bytes.Equal(m.row(m.actions[limit-1]), m.row(m.actions[limit])) {
		limit++ // a row stays in one call
	}
	count = min(count, limit)
	failure := w.client.throughGate(w.ctx, region.Server, func() error {
		reply, err := w.client.pool.Do(w.ctx, rpc.Call{
			Address: region.Server, Service: rpc.ClientService, Method: "Multi",
			Request: m.encode(count, w.suffix), Cells: m.cells[:m.actions[count-1].end], Buffer: &m.reply,
		})
		if err != nil {
			return err
		}
		if err := m.acknowledge(reply.Message, count); err != nil {
			return fmt.Errorf("server %s: %w", region.Server, err)
		}
		return nil
	})
	if failure != nil {
		w.client.noteFailure(region, failure)
	}
	return failure
}

func (w *Writer) failure(row []byte, err error) error {
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return fmt.Errorf("write to %s near row '%s': %w", w.table, cell.Escape(row), err)
}
