package parquet

import (
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
)

// readAhead is shared among a row group's columns. Each read may be a request
// to an object store.
const readAhead = 8 << 20

// Options says how records become cells.
type Options struct {
	// Columns describes records that hold a row each. Without it the file's own
	// list applies, and if it has none, records hold a cell each.
	Columns column.List
	// Timestamp is for the cells that have none.
	Timestamp int64
}

// ReadRange emits the cells of the row groups that start in [start, end) of a
// file of the given size. Ranges that tile a file give each record once. An
// empty range checks the footer and the schema, and reads nothing else.
func ReadRange(file io.ReaderAt, size, start, end int64, options Options, emit cell.Emit) error {
	meta, err := readFooter(file, size)
	if err != nil {
		return err
	}
	columns, err := columnsOf(meta, options.Columns)
	if err != nil {
		return err
	}
	r := &reader{record: make(column.Record, len(columns.Fields()))}
	if r.sources, err = bind(meta.Schema[1:], columns); err != nil {
		return err
	}
	if r.loader, err = column.NewLoader(columns, options.Timestamp, r.locate, emit); err != nil {
		return err
	}
	for i := range meta.RowGroups {
		group := &meta.RowGroups[i]
		if at := chunkStart(&group.Columns[0].MetaData); at < start || at >= end {
			r.done += group.NumRows
		} else if err := r.readGroup(file, group); err != nil {
			return err
		}
	}
	return r.loader.Flush()
}

func columnsOf(meta *format.FileMetaData, given column.List) (column.List, error) {
	if v := lookUp(meta, versionKey); v != "" && v != version {
		return nil, fmt.Errorf("the file has format version %s, and this hbmr reads %s: use a newer hbmr", column.Quote([]byte(v)), version)
	}
	text := lookUp(meta, columnsKey)
	if len(given) > 0 || text == "" {
		return given, nil
	}
	columns, err := column.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the file's own column list is damaged, so give --columns: %w", err)
	}
	return columns, nil
}

// source is one column of the file.
type source struct {
	name    string
	field   int // its place in a record
	convert converter
	chunk   chunkReader
	stored  []byte // room for convert
}

// bind matches the file's columns to a record's fields by name. A field that the
// file lacks is absent from every record.
func bind(elements []format.SchemaElement, columns column.List) ([]source, error) {
	fields := columns.Fields()
	places := map[string]int{}
	for i, f := range fields {
		places[f.Name] = i
	}
	var sources []source
	for i := range elements {
		element := &elements[i]
		field, known := places[element.Name]
		switch {
		case known:
			delete(places, element.Name)
		case slices.ContainsFunc(sources, func(s source) bool { return s.name == element.Name }):
			return nil, fmt.Errorf("the file has two columns named %q: rewrite it with one", element.Name)
		case len(columns) > 0:
			return nil, fmt.Errorf("unknown column %q: add it to --columns, or rewrite the file without it", element.Name)
		default:
			return nil, fmt.Errorf("unknown column %q: a cell has row, family, qualifier, timestamp, type, value and tags; for one record per row, give --columns", element.Name)
		}
		convert, err := converterOf(element, fields[field].Type)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source{name: element.Name, field: field, convert: convert, chunk: chunkReader{element: element}})
	}
	return sources, nil
}

type reader struct {
	sources []source
	record  column.Record
	loader  *column.Loader
	done    int64 // records of the file before the current one
}

func (r *reader) locate(err error) error { return fmt.Errorf("record %d: %w", r.done+1, err) }

func (r *reader) readGroup(file io.ReaderAt, group *format.RowGroup) error {
	for i := range r.sources {
		r.sources[i].chunk.reset(file, &group.Columns[i].MetaData, readAhead/len(r.sources))
	}
	for range group.NumRows {
		for i := range r.sources {
			s := &r.sources[i]
			value, err := s.chunk.next()
			if value != nil && s.convert != nil {
				s.stored, err = s.convert(s.stored[:0], value)
				if value = s.stored; value == nil {
					value = []byte{}
				}
			}
			if err != nil {
				return r.locate(fmt.Errorf("column %s: %w", s.name, err))
			}
			r.record[s.field] = value
		}
		if err := r.loader.Add(r.record); err != nil {
			return err
		}
		r.done++
	}
	return nil
}
