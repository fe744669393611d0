package hbase

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/rpc"
)

// multi is the body of a Multi call. Its messages are encoded and decoded by
// hand, since generated code would allocate several objects for each row.
type multi struct {
	region  *location
	cells   cell.Block
	actions []action
	// straddles says that some actions lie outside the region, after a split.
	straddles bool

	request, reply []byte
}

// action is a run of one row's cells that are all puts or all delete markers.
// A server picks its coprocessor hooks by action, so the two must not mix.
type action struct {
	start, end   int // in multi.cells
	cells        int
	isDelete     bool
	acknowledged bool
	attributes   []byte // encoded fields of this mutation alone
}

func (c *Client) newMulti(region *location) *multi {
	m, _ := c.multis.Get().(*multi)
	if m == nil {
		m = new(multi)
	}
	m.region = region
	return m
}

func (m *multi) addRow(row cell.Block) {
	offset, first := len(m.cells), len(m.actions)
	for c := range row.Cells() {
		isDelete := c.Type() != cell.Put
		if len(m.actions) == first || m.actions[len(m.actions)-1].isDelete != isDelete {
			m.actions = append(m.actions, action{start: offset, isDelete: isDelete})
		}
		offset += 4 + len(c)
		last := &m.actions[len(m.actions)-1]
		last.end, last.cells = offset, last.cells+1
	}
	m.cells = append(m.cells, row...)
}

func (m *multi) row(a action) []byte { return m.cells[a.start:].First().Row() }

// moveToFront puts the actions in rows first, and returns their number.
func (m *multi) moveToFront(rows cell.Range) int {
	var inside, outside []action
	for _, a := range m.actions {
		if rows.Contains(m.row(a)) {
			inside = append(inside, a)
		} else {
			outside = append(outside, a)
		}
	}
	if len(outside) > 0 {
		m.keep(append(inside, outside...), make(cell.Block, 0, len(m.cells)))
	}
	return len(inside)
}

// keep makes m hold those of the actions that are not acknowledged, with their
// cells copied into the empty block cells.
func (m *multi) keep(actions []action, cells cell.Block) {
	m.actions = m.actions[:0]
	for _, a := range actions {
		if !a.acknowledged {
			start := len(cells)
			cells = append(cells, m.cells[a.start:a.end]...)
			a.start, a.end = start, len(cells)
			m.actions = append(m.actions, a)
		}
	}
	m.cells = cells
}

// encode returns a MultiRequest of the first count actions:
//
//	1 RegionAction { 1 region { 1 type, 2 name }, 3 Action... { 1 index, 2 MutationProto } }
func (m *multi) encode(count int, suffix []byte) []byte {
	// The RegionAction's tag and length go into this gap once they are known.
	const gap = 1 + binary.MaxVarintLen32
	out := slices.Grow(m.request[:0], gap)[:gap]
	scratch := make([]byte, 0, 256)
	scratch = codec.AppendBytesField(codec.AppendVarintField(scratch, 1, uint64(pb.RegionSpecifier_REGION_NAME)), 2, m.region.Name)
	out = codec.AppendBytesField(out, 1, scratch)
	for index, a := range m.actions[:count] {
		kind := pb.MutationProto_PUT
		if a.isDelete {
			kind = pb.MutationProto_DELETE
		}
		mutation := codec.AppendVarintField(codec.AppendBytesField(scratch[:0], 1, m.row(a)), 2, uint64(kind))
		mutation = append(append(codec.AppendVarintField(mutation, 8, uint64(a.cells)), suffix...), a.attributes...)
		size := 1 + protowire.SizeVarint(uint64(index)) + 1 + protowire.SizeBytes(len(mutation))
		out = protowire.AppendVarint(protowire.AppendTag(out, 3, protowire.BytesType), uint64(size))
		out = codec.AppendBytesField(codec.AppendVarintField(out, 1, uint64(index)), 2, mutation)
		scratch = mutation
	}
	m.request = out
	head := protowire.AppendVarint(protowire.AppendTag(scratch[:0], 1, protowire.BytesType), uint64(len(out)-gap))
	copy(out[gap-len(head):], head)
	return out[gap-len(head):]
}

// acknowledge reads the MultiResponse to the first count actions, and removes
// those that it confirms. If any of them is left, it returns the gravest cause.
//
//	1 RegionActionResult { 1 ResultOrException... { 1 index, 2 result, 3 exception }, 2 exception }
func (m *multi) acknowledge(response []byte, count int) error {
	var failure error
	note := func(encoded []byte) {
		if err := decodeException(encoded); failure == nil || rpc.Classify(err) == rpc.GiveUp {
			failure = err
		}
	}
	confirmed := 0
	region := codec.FieldsOf(response)
	region.Find(1) // without it, or after malformed bytes, actions stay unconfirmed
	for results := codec.FieldsOf(region.Bytes); results.Next(); {
		if results.Number == 2 {
			note(results.Bytes)
		}
		if results.Number != 1 {
			continue
		}
		index, succeeded := uint64(count), false
		for outcome := codec.FieldsOf(results.Bytes); outcome.Next(); {
			switch outcome.Number {
			case 1:
				index = outcome.Varint
			case 2:
				succeeded = true
			case 3:
				note(outcome.Bytes)
			}
		}
		if succeeded && index < uint64(count) && !m.actions[index].acknowledged {
			m.actions[index].acknowledged = true
			confirmed++
		}
	}
	m.keep(m.actions, m.cells[:0]) // cells only move forward, so in place is safe
	if confirmed == count {
		return nil
	}
	if failure == nil {
		return errors.New("the reply leaves out some of the mutations")
	}
	return failure
}

// decodeException reads the exception of one action or region.
func decodeException(encoded []byte) error {
	var thrown pb.NameBytesPair
	if err := proto.Unmarshal(encoded, &thrown); err != nil {
		return err
	}
	return rpc.NewException(thrown.GetName(), string(thrown.GetValue()))
}
