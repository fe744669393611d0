package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"encoding/json/jsontext"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
)

// Options says how records become cells.
type Options struct {
	// Columns describes records that hold a row each. Without it they hold a cell each.
	Columns column.List
	// Timestamp is for the cells that have none.
	Timestamp int64
}

// Read emits the cells of a stream of records. A record may span lines.
func Read(in io.Reader, options Options, emit cell.Emit) error {
	return read(in, options, emit, func(line, _ int64) string { return fmt.Sprintf("line %d", line) })
}

// member is a name that a record may use.
type member struct {
	name   string
	quoted []byte
	field  int
	kind   column.Type
}

func membersOf(columns column.List) ([]member, error) {
	var members []member
	for i, f := range columns.Fields() {
		members = append(members, member{name: f.Name, field: i, kind: f.Type})
	}
	if len(columns) == 0 {
		members = members[:column.CellTags] // tags are never text
		for i, f := range columns.Fields() {
			if i != column.CellTimestamp && i != column.CellType {
				members = append(members, member{name: f.Name + base64Suffix, field: i, kind: column.Base64})
			}
		}
	}
	for i := range members {
		var err error
		if members[i].quoted, err = jsontext.AppendQuote(nil, members[i].name); err != nil {
			return nil, err
		}
	}
	return members, nil
}

// reader parses records.
type reader struct {
	input   *input
	decoder *jsontext.Decoder
	perCell bool
	members []member
	byName  map[string]int

	record column.Record
	stored [][]byte // room for each field of record; never nil
	text   []byte
}

// read is [Read], with place naming a line and a byte offset of in.
func read(in io.Reader, options Options, emit cell.Emit, place func(line, offset int64) string) error {
	members, err := membersOf(options.Columns)
	if err != nil {
		return err
	}
	r := &reader{input: newInput(in), perCell: len(options.Columns) == 0, members: members, byName: map[string]int{}}
	// The decoder's own check for repeated names is slower than that of readMember.
	r.decoder = jsontext.NewDecoder(r.input, jsontext.AllowDuplicateNames(true))
	for i, m := range members {
		r.byName[m.name] = i
	}
	for range options.Columns.Fields() {
		r.record, r.stored = append(r.record, nil), append(r.stored, []byte{})
	}
	locate := func(err error) error { return r.locate(err, place) }
	loader, err := column.NewLoader(options.Columns, options.Timestamp, locate, emit)
	if err != nil {
		return err
	}
	for {
		switch err := r.readRecord(); {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a failed read
			return loader.Flush()
		case err != nil:
			return locate(err)
		}
		if err := loader.Add(r.record); err != nil {
			return err
		}
	}
}

// locate adds the place where the decoder stopped.
func (r *reader) locate(err error, place func(line, offset int64) string) error {
	unread := r.decoder.UnreadBuffer()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		unread = unread[min(max(syntax.ByteOffset-r.decoder.InputOffset(), 0), int64(len(unread))):]
		err = fmt.Errorf("not valid JSON: %w; check that the input is whole, uncompressed JSON Lines in UTF-8", syntax.Err)
	} else if r.input.err != nil {
		err = r.input.err // without the decoder's prefix
	}
	line := 1 + r.input.lineEnds - int64(bytes.Count(unread, []byte{'\n'}))
	return fmt.Errorf("%s: %w", place(line, r.input.skipped+r.input.offset-int64(len(unread))), err)
}

// readRecord fills r.record, or returns io.EOF.
func (r *reader) readRecord() error {
	r.input.recordStart = r.decoder.InputOffset()
	token, err := r.decoder.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != '{' {
		return errors.New("a record must be a JSON object: write one object on each line, with no array around them")
	}
	clear(r.record)
	for next := 0; r.decoder.PeekKind() != '}'; next++ {
		if next, err = r.readName(next); err != nil {
			return err
		}
		if err := r.readMember(&r.members[next]); err != nil {
			return err
		}
	}
	_, err = r.decoder.ReadToken()
	return err
}

// readName returns the member that comes next, which is usually likely.
func (r *reader) readName(likely int) (int, error) {
	quoted, err := r.decoder.ReadValue()
	if err != nil {
		return 0, err
	}
	if likely < len(r.members) && bytes.Equal(quoted, r.members[likely].quoted) {
		return likely, nil
	}
	name, err := r.unquote(quoted)
	if err != nil {
		return 0, err
	}
	if i, known := r.byName[string(name)]; known {
		return i, nil
	}
	if !r.perCell {
		return 0, fmt.Errorf("unknown field %s: add it to --columns, or remove it", column.Quote(name))
	}
	var known []string
	for _, m := range r.members {
		known = append(known, m.name)
	}
	slices.Sort(known)
	return 0, fmt.Errorf("unknown field %s: a cell has %s; for one record per row, give --columns", column.Quote(name), strings.Join(known, ", "))
}

func (r *reader) readMember(m *member) error {
	value, err := r.decoder.ReadValue()
	if err != nil {
		return err
	}
	text := []byte(value)
	switch kind := value.Kind(); {
	case kind == 'n':
		return nil
	case r.record[m.field] != nil:
		return fmt.Errorf("the field %s is given twice, perhaps as text and as base64: remove one", strings.TrimSuffix(m.name, base64Suffix))
	case kind == '"':
		if text, err = r.unquote(value); err != nil {
			return err
		}
	case kind == '{' || kind == '[' || m.kind == column.String || m.kind == column.Hex || m.kind == column.Base64:
		return fmt.Errorf("field %s: %s is not a JSON string: make it one, as jq's tostring does", m.name, column.Quote(value))
	}
	if r.stored[m.field], err = m.kind.AppendStored(r.stored[m.field][:0], text); err != nil {
		return fmt.Errorf("field %s: %w", m.name, err)
	}
	r.record[m.field] = r.stored[m.field]
	return nil
}

// unquote returns the content of a valid JSON string, until the next token is read.
func (r *reader) unquote(quoted []byte) (text []byte, err error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	r.text, err = jsontext.AppendUnquote(r.text[:0], quoted)
	return r.text, err
}
