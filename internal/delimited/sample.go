package delimited

import (
	"bytes"
	"slices"
	"strings"
)

// sampleRows is how many rows that are not blank a Sample holds, and so how
// far down a header can be.
const sampleRows = 32

// Sample is the first rows of a text under one dialect, for judging whether
// that is the text's dialect and where its table starts.
type Sample struct {
	Dialect Dialect
	// Rows leaves out blank records.
	Rows []Row
	// Width is the most usual number of fields, and Agreeing the rows that have it.
	Width, Agreeing int
}

// Row is a record of a Sample.
type Row struct {
	// Fields have been through [TrimName].
	Fields []string
	// Filled counts the fields that are not empty, and Used those up to the last such.
	Filled, Used int
	// Line counts from 1. Start and End are offsets in the text.
	Line, Lines int64
	Start, End  int
	Fault       error
	// AfterBlank says that a blank record precedes the row.
	AfterBlank bool

	padded, tight int
}

// TakeSample reads the start of head, which [Reader.Head] returned. It leaves
// out the records that start within the first skip bytes.
func TakeSample(head []byte, skip int, dialect Dialect) Sample {
	s := Sample{Dialect: dialect, Rows: make([]Row, 0, sampleRows)}
	var r Reader
	r.ResetText(head, dialect)
	widths := map[int]int{}
	for end, afterBlank := 0, false; len(s.Rows) < sampleRows; {
		record, err := r.Next()
		if err != nil { // a head in memory can only end
			break
		}
		row := Row{Line: record.Line + 1, Lines: record.Lines, Fault: record.Fault, Start: end, End: end + len(record.Raw), AfterBlank: afterBlank}
		if end = row.End; end == HeadSize && len(s.Rows) > 0 {
			break // it may be cut short
		}
		if row.Start < skip {
			continue
		}
		row.Fields = make([]string, len(record.Fields))
		for i, field := range record.Fields {
			if row.Fields[i] = string(TrimName(field)); row.Fields[i] != "" {
				row.Filled, row.Used = row.Filled+1, i+1
			}
		}
		if afterBlank = row.Filled == 0; afterBlank {
			continue
		}
		row.padded, row.tight = record.padded, record.tight
		s.Rows = append(s.Rows, row)
		width := len(row.Fields)
		if widths[width]++; widths[width] > s.Agreeing || widths[width] == s.Agreeing && width > s.Width {
			s.Width, s.Agreeing = width, widths[width]
		}
	}
	return s
}

// Padded reports whether the rows bear out a Padded dialect: the table's first
// has a space after a separator, and none has unquoted text right after one.
func (s *Sample) Padded() bool {
	rows := s.Rows[s.TableStart():]
	return len(rows) > 0 && rows[0].padded > 0 && !slices.ContainsFunc(rows, func(row Row) bool { return row.tight > 0 })
}

// Used returns how many fields the usual row has, less those at the end that
// no usual row fills.
func (s *Sample) Used() int {
	used := 0
	for _, row := range s.Rows {
		if len(row.Fields) == s.Width {
			used = max(used, row.Used)
		}
	}
	return used
}

// TableStart returns the index of the first row below any title. A title is
// rows with a single value, or a block of short rows that a blank one ends.
func (s *Sample) TableStart() int {
	used, start := s.Used(), 0
	for i, row := range s.Rows {
		if row.AfterBlank {
			start = i
		}
		// The header of a table with an index leaves its first field empty.
		if row.Filled >= used || row.Filled == used-1 && row.Fields[0] == "" {
			return start
		}
		if start == i && row.Filled == 1 {
			start++
		}
	}
	return 0
}

// DeclaredSeparator returns the separator that a first line such as "sep=;"
// names, as Excel reads it, and the length of that line; or else two zeros.
func DeclaredSeparator(head []byte) (separator byte, size int) {
	const prefix = "sep="
	const end = len(prefix) + 1
	if len(head) <= end || !strings.EqualFold(string(head[:len(prefix)]), prefix) || head[end] != '\r' && head[end] != '\n' {
		return 0, 0
	}
	if bytes.HasPrefix(head[end:], []byte("\r\n")) {
		return head[len(prefix)], end + 2
	}
	return head[len(prefix)], end + 1
}

// ByteOrderMark is U+FEFF in UTF-8.
const ByteOrderMark = "\uFEFF"

// TrimName returns a field as a name: without spaces around it, and without the
// byte order mark that joining files leaves before a header, which also keeps
// its quotes from being read as such.
func TrimName(field []byte) []byte {
	if rest, found := bytes.CutPrefix(field, []byte(ByteOrderMark)); found {
		field = bytes.Trim(rest, `"`)
	}
	return bytes.TrimSpace(field)
}
