package hbase

import (
	"bytes"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/visibility"
)

// protector moves cells' ACLs and visibility expressions from their tags into
// attributes of their mutations. A server takes such tags only from a superuser,
// but makes them itself from anybody's attributes.
type protector struct {
	security    Security
	attributes  visibility.Memo[[]byte]
	moved, kept cell.Tags
}

// newProtector returns nil for a cluster that would ignore the attributes.
func newProtector(security Security) *protector {
	if !security.ACLs && !security.Visibility {
		return nil
	}
	return &protector{security: security, attributes: visibility.Memo[[]byte]{Make: encodeProtection}}
}

// addRow is [multi.addRow], with an action for each run of cells that are protected
// alike. It returns the bytes of row that it took. It stops before a key that is
// repeated, as markers with different labels can be, since one call stores only one.
func (p *protector) addRow(m *multi, row cell.Block) (added int) {
	first := len(m.actions)
	var previous cell.Key
	for c := range row.Cells() {
		if c.Type() != cell.Put && bytes.Equal(c.Key(), previous) {
			break
		}
		previous, added = c.Key(), added+4+len(c)
		next := action{start: len(m.cells), isDelete: c.Type() != cell.Put}
		p.moved, p.kept = p.moved[:0], p.kept[:0]
		for kind, payload := range c.Tags().All() {
			if kind == cell.TagACL && p.security.ACLs && !next.isDelete || kind == cell.TagExpression && p.security.Visibility {
				p.moved = p.moved.Append(kind, payload)
			} else {
				p.kept = p.kept.Append(kind, payload)
			}
		}
		if len(p.moved) == 0 {
			m.cells = m.cells.AppendCell(c)
		} else {
			fields := c.Fields()
			fields.Tags = p.kept
			m.cells = m.cells.Append(&fields)
			next.attributes, _ = p.attributes.Get(p.moved) // encodeProtection never fails
		}
		if n := len(m.actions); n == first || m.actions[n-1].isDelete != next.isDelete || !bytes.Equal(m.actions[n-1].attributes, next.attributes) {
			m.actions = append(m.actions, next)
		}
		last := &m.actions[len(m.actions)-1]
		last.end, last.cells = len(m.cells), last.cells+1
	}
	return added
}

// encodeProtection returns the fields of a MutationProto that stand for tags.
//
//	5 NameBytesPair... { 1 name, 2 value }
func encodeProtection(tags []byte) (encoded []byte, _ error) {
	var acl, expression []byte
	for kind, payload := range cell.Tags(tags).All() {
		if kind == cell.TagACL {
			acl = append(acl, payload...) // messages that are joined have the users of both
		} else {
			expression = codec.AppendBytesField(nil, 1, payload)
		}
	}
	if cell.Tags(tags).Has(cell.TagACL) {
		encoded = codec.AppendBytesField(encoded, 5, codec.AppendBytesField(codec.AppendBytesField(nil, 1, []byte("acl")), 2, acl))
	}
	if expression != nil {
		encoded = codec.AppendBytesField(encoded, 5, codec.AppendBytesField(codec.AppendBytesField(nil, 1, []byte("VISIBILITY")), 2, expression))
	}
	return encoded, nil
}
