package source

import (
	"errors"
	"fmt"
	"io"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/internal/rowkey"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// TextFormat says whether quotes enclose fields.
type TextFormat int

const (
	// TextByName is CSV for a .csv file, with a Separator, and for text that
	// holds no tab. The rest is TSV.
	TextByName TextFormat = iota
	// TSV takes quotes as data, as Java does.
	TSV
	// CSV reads quotes as RFC 4180 does.
	CSV
)

// TextHeader says whether files start with the names of their fields.
type TextHeader int

const (
	// HeaderUnstated is NoHeader, but stops at a first line that looks like one.
	HeaderUnstated TextHeader = iota
	// WithHeader matches the columns to each file's fields by name.
	WithHeader
	// NoHeader matches them by position.
	NoHeader
)

// TextOptions describes delimited text and the cells to make of it.
type TextOptions struct {
	Resolver *storage.Resolver
	// Paths are files, folders and patterns; a file of an hbmr export is read as
	// its manifest says. Stdin, if set, is read instead.
	Paths     []storage.Path
	Stdin     io.Reader
	Recursive bool

	Format TextFormat
	// Separator divides fields. If it is 0, TSV has tabs, and each CSV file is
	// examined for commas, semicolons, tabs and bars.
	Separator byte
	// Terminator, if set, ends a line of TSV in place of LF, CRLF and CR.
	Terminator string
	// Encoding names the text's encoding, to be stored as UTF-8. If it is empty
	// the bytes are stored as they are. A byte order mark overrides both.
	Encoding string
	// Java keeps to Java's ImportTsv wherever leniency would change the cells.
	Java bool

	Header TextHeader
	// Columns may be nil with a Family, or with a header of FAMILY:QUALIFIER names.
	Columns column.List
	// Family takes the fields of the header that Columns does not name.
	Family string
	// Key, if set, makes the row key in place of HBASE_ROW_KEY.
	Key *rowkey.Template
	// Timestamp is the version of cells whose line has none.
	Timestamp int64
	DateOrder DateOrder
	// SkipEmpty makes no cell of an empty field.
	SkipEmpty bool

	// MaxCellSize makes a line with a larger cell bad; 0 is cell.MaxSize.
	MaxCellSize int64
	// MaxBadLines is how many bad lines are set aside; one more fails the job.
	MaxBadLines int64
	// AnyShape goes on even if a file starts with nothing but bad lines.
	AnyShape bool
	// Allow may accept an export with a part that is missing or has shrunk.
	Allow loss.Allowed
	// Security is the target's. A line with a visibility label that it lacks is bad.
	Security hbase.Security

	// export is the format of a file that an export's manifest lists, or "". Such
	// a file has a header and a guard before formulas, and an empty field in it
	// is no cell unless it is CSV's "".
	export manifest.Format
}

// Check finds the errors of usage, which take no file to see.
func (o *TextOptions) Check() error {
	if _, err := textEncoding(o.Encoding); err != nil {
		return err
	}
	byName := o.Header == WithHeader || o.Family != ""
	switch {
	case o.Stdin != nil && len(o.Paths) > 0:
		return errors.New("standard input cannot be read together with files: give - alone")
	case o.Stdin == nil && len(o.Paths) == 0:
		return errors.New("there is no input: give files, folders or patterns, or - for standard input")
	case o.Separator == '\n' || o.Separator == '\r' || o.Separator == '"' && o.Format != TSV:
		return fmt.Errorf("%q cannot separate fields: choose another separator", o.Separator)
	case o.Terminator != "" && (o.Format == CSV || o.Format == TextByName && o.Separator != 0):
		return errors.New("textinputformat.record.delimiter does not go with CSV: leave it out, or add --format tsv")
	case o.Timestamp < 0 || o.Timestamp == cell.Latest:
		return fmt.Errorf("the timestamp %d is out of range: give milliseconds since 1970", o.Timestamp)
	case o.Columns == nil && !byName:
		return errNoColumns
	case o.Family != "" && o.Header == NoHeader:
		return errors.New("--family takes its columns from a header: leave out --header=false")
	}
	if o.Family != "" {
		if err := schema.CheckFamilyName(o.Family); err != nil {
			return err
		}
	}
	if o.Columns != nil && o.Family == "" && o.Columns.Index(column.Data) < 0 {
		return errors.New("the columns make no cells: list at least one FAMILY:QUALIFIER")
	}
	if !byName {
		_, err := o.layoutByPosition()
		return err
	}
	return nil
}
