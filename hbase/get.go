package hbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/rpc"
)

const (
	// getsPerCall keeps a call well within its timeout even if every row is read from disk.
	getsPerCall = 500
	// getServers are asked at a time, which bounds the replies held in memory.
	getServers = 8
)

// Get reads rows by their keys, many in one call to each server. scan names the
// table and chooses the cells of each row; its Rows are not used.
//
// Get calls found exactly once for each index of keys, in no particular order
// and on the caller's goroutine. The cells are a whole row from one point in
// time, or none if the row has none. They are lent until found returns.
func (c *Client) Get(ctx context.Context, scan Scan, keys [][]byte, found func(index int, cells cell.Block) error) error {
	suffix, err := scan.encodeForGet()
	if err != nil {
		return err
	}
	g := &getter{client: c, scan: &scan, suffix: suffix, perCall: getsPerCall, keys: keys, answered: make([]bool, len(keys)), pending: make([]int, len(keys))}
	for i, key := range keys {
		if len(key) == 0 || len(key) > cell.MaxRowLength {
			return fmt.Errorf("get from %s: a row key has %d bytes; it must have 1 to %d", scan.Table, len(key), cell.MaxRowLength)
		}
		g.pending[i] = i
	}
	for budget := (retry{client: c}); len(g.pending) > 0; {
		before := len(g.pending)
		g.perCall = min(g.perCall, budget.shrink(getsPerCall))
		failure, err := g.round(ctx, found)
		if err != nil {
			return err
		}
		if len(g.pending) < before {
			budget.reset()
			if rpc.Threw(failure.err, "MultiActionResultTooLarge") {
				continue // the reply was full, and the server is ready for the rest
			}
		}
		if failure.err == nil {
			continue
		}
		if err := budget.wait(ctx, failure.err); err != nil {
			return fmt.Errorf("get from %s near row '%s': %w", scan.Table, cell.Escape(keys[failure.index]), err)
		}
	}
	return nil
}

// encodeForGet returns the fields of a Get message that all rows share.
func (s *Scan) encodeForGet() ([]byte, error) {
	scan, err := s.message()
	if err != nil {
		return nil, err
	}
	return proto.MarshalOptions{AllowPartial: true}.Marshal(&pb.Get{
		Column: scan.Columns, Attribute: scan.Attributes, Filter: scan.Filter,
		TimeRange: scan.TimeRange, MaxVersions: scan.MaxVersions, CacheBlocks: scan.CacheBlocks,
	})
}

// getter is one run of a Get.
type getter struct {
	client   *Client
	scan     *Scan
	suffix   []byte
	keys     [][]byte
	answered []bool
	pending  []int // indexes of keys
	perCall  int
}

// getFailure is why the key at index has no answer yet.
type getFailure struct {
	index int
	err   error
}

// note keeps the gravest cause. A full reply is the least.
func (f *getFailure) note(index int, err error) {
	if f.err == nil || rpc.Threw(f.err, "MultiActionResultTooLarge") || rpc.Classify(err) == rpc.GiveUp {
		f.index, f.err = index, err
	}
}

// round asks some servers at once for some of the pending keys, and removes
// those that they answer. An error is found's.
func (g *getter) round(ctx context.Context, found func(int, cell.Block) error) (failure getFailure, err error) {
	calls := g.plan(ctx, &failure)
	var running sync.WaitGroup
	for _, call := range calls {
		call.buffers = g.client.takeReplyBuffers()
		defer g.client.replyBuffers.Put(call.buffers)
		running.Go(func() {
			err := g.client.throughGate(ctx, call.server, func() error {
				call.reply, call.err = g.client.pool.Do(ctx, rpc.Call{
					Address: call.server, Service: rpc.ClientService, Method: "Multi", Request: g.encode(call), Buffer: &call.buffers[0],
				})
				return cmp.Or(call.err, pushbackInMulti(call.server, call.reply.Message))
			})
			if ctx.Err() != nil { // the call may not have been made
				call.err = err
			}
		})
	}
	running.Wait()
	for _, call := range calls {
		if err := g.deliver(call, &failure, found); err != nil {
			return failure, err
		}
	}
	g.pending = slices.DeleteFunc(g.pending, func(index int) bool { return g.answered[index] })
	return failure, nil
}

// getCall is one Multi call. Its actions carry their keys' indexes.
type getCall struct {
	server  string
	regions []regionGets
	count   int

	buffers *replyBuffers
	reply   rpc.Reply
	err     error
}

type regionGets struct {
	region  *location
	indexes []int
}

// plan groups the first of the pending keys by server and region.
func (g *getter) plan(ctx context.Context, failure *getFailure) (calls []*getCall) {
	for _, index := range g.pending[:min(len(g.pending), getServers*getsPerCall)] {
		region, err := g.client.locate(ctx, g.scan.Table, g.keys[index])
		if err != nil {
			failure.note(index, err)
			break
		}
		at := slices.IndexFunc(calls, func(call *getCall) bool { return call.server == region.Server })
		if at < 0 && len(calls) < getServers {
			at, calls = len(calls), append(calls, &getCall{server: region.Server})
		}
		if at < 0 || calls[at].count == g.perCall {
			continue
		}
		call := calls[at]
		if at = slices.IndexFunc(call.regions, func(r regionGets) bool { return r.region == region }); at < 0 {
			at, call.regions = len(call.regions), append(call.regions, regionGets{region: region})
		}
		call.regions[at].indexes = append(call.regions[at].indexes, index)
		call.count++
	}
	return calls
}

// encode returns a MultiRequest:
//
//	1 RegionAction... { 1 region { 1 type, 2 name }, 3 Action... { 1 index, 3 Get { 1 row, suffix } } }
func (g *getter) encode(call *getCall) []byte {
	var request, regionAction, action, inner []byte
	for _, gets := range call.regions {
		inner = codec.AppendBytesField(codec.AppendVarintField(inner[:0], 1, uint64(pb.RegionSpecifier_REGION_NAME)), 2, gets.region.Name)
		regionAction = codec.AppendBytesField(regionAction[:0], 1, inner)
		for _, index := range gets.indexes {
			inner = append(codec.AppendBytesField(inner[:0], 1, g.keys[index]), g.suffix...)
			action = codec.AppendBytesField(codec.AppendVarintField(action[:0], 1, uint64(index)), 3, inner)
			regionAction = codec.AppendBytesField(regionAction, 3, action)
		}
		request = codec.AppendBytesField(request, 1, regionAction)
	}
	return request
}

// deliver reads a MultiResponse, whose rows follow each other in the cell block:
//
//	1 RegionActionResult... { 1 ResultOrException... { 1 index, 2 Result { 2 cell count }, 3 exception }, 2 exception }
func (g *getter) deliver(call *getCall, failure *getFailure, found func(int, cell.Block) error) error {
	cells := cell.Block(call.reply.Cells)
	if err := cells.Check(); err != nil {
		call.err = fmt.Errorf("server %s: %w", call.server, err)
	}
	response := codec.FieldsOf(call.reply.Message)
	for _, gets := range call.regions {
		var thrown getFailure
		if call.err == nil && response.Next() && response.Number == 1 {
			if err := g.deliverRegion(response.Bytes, gets, &cells, &thrown, found); err != nil {
				return err
			}
		}
		missing := slices.IndexFunc(gets.indexes, func(index int) bool { return !g.answered[index] })
		if missing < 0 {
			continue
		}
		if thrown.err == nil {
			thrown = getFailure{gets.indexes[missing], errors.New("the reply leaves out some of the rows")}
		}
		err := cmp.Or(call.err, fmt.Errorf("server %s: %w", call.server, thrown.err))
		g.client.noteFailure(gets.region, err)
		failure.note(thrown.index, err)
	}
	return nil
}

// deliverRegion reads one RegionActionResult, and takes its rows off cells. It
// believes only the answer to the key whose turn it is, with cells of that row.
func (g *getter) deliverRegion(result []byte, gets regionGets, cells *cell.Block, thrown *getFailure, found func(int, cell.Block) error) error {
	asked := gets.indexes
	for outcomes := codec.FieldsOf(result); outcomes.Next() && len(asked) > 0; {
		if outcomes.Number == 2 {
			thrown.note(asked[0], decodeException(outcomes.Bytes))
		}
		if outcomes.Number != 1 {
			continue
		}
		index, count, succeeded, inTurn := asked[0], uint64(0), false, false
		asked = asked[1:]
		for outcome := codec.FieldsOf(outcomes.Bytes); outcome.Next(); {
			switch outcome.Number {
			case 1:
				inTurn = outcome.Varint == uint64(index)
			case 2:
				succeeded = true
				for field := codec.FieldsOf(outcome.Bytes); field.Next(); {
					switch field.Number {
					case 2:
						count = field.Varint
					case 1:
						thrown.note(index, permanent{errors.New("it does not send cell blocks")})
						return nil
					}
				}
			case 3:
				thrown.note(index, decodeException(outcome.Bytes))
			}
		}
		rest := *cells
		for ; count > 0 && len(rest) > 0 && string(rest.First().Row()) == string(g.keys[index]); count-- {
			_, rest = rest.Cut()
		}
		if !inTurn || count > 0 {
			*cells = nil // no later row can be told from this one's
			return nil
		}
		row := (*cells)[: len(*cells)-len(rest) : len(*cells)-len(rest)]
		if *cells = rest; succeeded {
			g.answered[index] = true
			if err := found(index, row); err != nil {
				return err
			}
		}
	}
	return nil
}
