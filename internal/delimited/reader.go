// Package delimited reads and writes CSV and TSV: records of fields, with a
// separator between them and, in CSV, quotes around them.
package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	// maxRecordSize bounds a record, and so how far an unclosed quote can reach.
	maxRecordSize = 64 << 20
	// maxFields bounds the fields of a record.
	maxFields = 1 << 16
	// HeadSize is how much of a text [Reader.Head] returns.
	HeadSize = 256 << 10
)

// Faults of one record. The records after it can still be read.
var (
	errTextAfterQuote = errors.New(`text follows a closing quote; a quote inside a quoted field is written ""`)
	ErrUnclosedQuote  = errors.New("a quote is never closed")
	errTooManyFields  = fmt.Errorf("it has more than %d fields", maxFields)
)

// ErrTooLong ends the reading at a record above maxRecordSize.
var ErrTooLong = fmt.Errorf("the record is longer than the limit of %d MiB; look for an unclosed quote, or other line ends", maxRecordSize>>20)

// Dialect says how a text is divided.
type Dialect struct {
	Separator byte
	// Quotes says that a quote at the start of a field opens it, as in RFC 4180.
	// Any other quote in an unquoted field is data.
	Quotes bool
	// Padded says that a space after a separator belongs to the separator.
	Padded bool
	// Terminator, if set, ends a record in place of LF, CRLF and CR. It does
	// not go with Quotes.
	Terminator string
}

// Record is one record. Its bytes are lent until the reader moves on.
type Record struct {
	// Fields holds nil for an empty field, unless that was written "".
	Fields [][]byte
	// Raw is the record as it came, with its line end if it had one.
	Raw []byte
	// Line is the number of lines before the record, and Lines its own.
	Line, Lines int64
	// Fault is set if the record is malformed. Fields is then a guess.
	Fault error

	// In a Padded dialect, these count the separators before a space, and those
	// right before unquoted text.
	padded, tight int
}

// Reader reads records. It allocates nothing once its buffers have grown, and
// keeps them across [Reader.Reset].
type Reader struct {
	// Dialect may be changed before the first record is read.
	Dialect Dialect

	in      io.Reader
	atEOF   bool
	storage []byte
	text    []byte // what has been read into storage, or all of a fixed text
	at      int    // where the next record starts in text

	// The next of each of these bytes is sought once, however many records lie
	// before it, so that text without CRs or quotes pays nothing for them.
	lf, cr, quote lookahead

	record    Record
	unescaped []byte
}

// lookahead is the position of a byte's next occurrence, plus one; 0 is unknown.
type lookahead int

// find returns the index of the first c from text[from], or len(text). from
// must not decrease between calls.
func (l *lookahead) find(text []byte, from int, c byte) int {
	if int(*l) <= from {
		l.search(text, from, c)
	}
	return int(*l) - 1
}

func (l *lookahead) search(text []byte, from int, c byte) {
	if i := bytes.IndexByte(text[from:], c); i >= 0 {
		*l = lookahead(from + i + 1)
	} else {
		*l = lookahead(len(text) + 1)
	}
}

// Reset starts on another input.
func (r *Reader) Reset(in io.Reader, dialect Dialect) {
	if r.storage == nil {
		r.storage = make([]byte, HeadSize)
	}
	r.ResetText(r.storage[:0], dialect)
	r.in, r.atEOF = in, false
}

// ResetText starts on a text in memory, which it does not change.
func (r *Reader) ResetText(text []byte, dialect Dialect) {
	*r = Reader{
		Dialect: dialect, atEOF: true, storage: r.storage, text: text,
		record: Record{Fields: r.record.Fields}, unescaped: r.unescaped,
	}
}

// Head returns the first HeadSize bytes of the input, or all of a shorter one,
// without consuming them. It must precede Next.
func (r *Reader) Head() ([]byte, error) {
	if len(r.text) == 0 && !r.atEOF {
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
	return r.text[:min(len(r.text), HeadSize)], nil
}

// Lines returns the number of lines in the records read so far.
func (r *Reader) Lines() int64 { return r.record.Line + r.record.Lines }

// Next returns the next record, or io.EOF. An empty line is a record of one
// empty field.
func (r *Reader) Next() (*Record, error) {
	record := &r.record
	record.Line, record.Lines = r.Lines(), 0
	for {
		if r.at < len(r.text) {
			record.Fields, record.Fault = record.Fields[:0], nil
			if next := r.parse(); next-r.at > maxRecordSize {
				record.Lines = 0
				return nil, ErrTooLong
			} else if next >= 0 {
				record.Raw, r.at = r.text[r.at:next], next
				return record, nil
			}
		} else if r.atEOF {
			return nil, io.EOF
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// fill keeps the unread text and reads until the buffer is full, so that a long
// record is parsed again only when the buffer has doubled.
func (r *Reader) fill() error {
	unread := r.text[r.at:]
	if len(unread) > maxRecordSize {
		return ErrTooLong
	}
	if len(unread) == len(r.storage) {
		r.storage = make([]byte, min(2*len(unread), maxRecordSize+1))
	}
	size := copy(r.storage, unread)
	for size < len(r.storage) && !r.atEOF {
		// io.ReadFull would not tell a short input from a cut compressed one.
		n, err := r.in.Read(r.storage[size:])
		size += n
		if r.atEOF = err == io.EOF; err != nil && !r.atEOF { // only a bare EOF is a clean end
			return err
		}
	}
	r.text, r.at, r.lf, r.cr, r.quote = r.storage[:size], 0, 0, 0, 0
	return nil
}

// incomplete stands for a position that lies in input not yet read.
const incomplete = -1

// parse fills in the record at r.at and returns where the next one starts.
func (r *Reader) parse() int {
	end, next := r.lineEnd(r.at)
	if next == incomplete {
		return incomplete
	}
	if r.Dialect.Padded || r.Dialect.Quotes && r.quote.find(r.text, r.at, '"') < end {
		return r.parseFields(end, next)
	}
	line, separator := r.text[r.at:end], r.Dialect.Separator
	for {
		i := bytes.IndexByte(line, separator)
		if i < 0 {
			r.add(orNil(line))
			r.record.Lines = 1
			return next
		}
		r.add(orNil(line[:i]))
		line = line[i+1:]
	}
}

// parseFields is parse for a record that may hold quotes or padding. Its first
// line ends at end, and the line after that starts at next.
func (r *Reader) parseFields(end, next int) int {
	text, lines := r.text, int64(1)
	r.unescaped, r.record.padded, r.record.tight = r.unescaped[:0], 0, 0
	for at := r.at; ; {
		var field []byte
		quoted := r.Dialect.Quotes && at < end && text[at] == '"'
		if quoted {
			if field, at = r.parseQuoted(at + 1); at == incomplete {
				return incomplete
			}
			for ; at > next; lines++ {
				if end, next = r.lineEnd(next); next == incomplete {
					return incomplete
				}
			}
			at = min(at, end) // an unclosed quote takes the last line end too
		}
		size := bytes.IndexByte(text[at:end], r.Dialect.Separator)
		if size < 0 {
			size = end - at
		}
		if !quoted {
			field = orNil(text[at : at+size])
		} else if size > 0 && len(bytes.TrimLeft(text[at:at+size], " ")) > 0 {
			r.record.Fault = errTextAfterQuote
		}
		r.add(field)
		if at += size + 1; at > end {
			r.record.Lines = lines
			return next
		}
		if r.Dialect.Padded && at < end {
			if c := text[at]; c == ' ' {
				at++
				r.record.padded++
			} else if c != '"' && c != r.Dialect.Separator {
				r.record.tight++
			}
		}
	}
}

// parseQuoted returns the field whose content begins at start, and the
// position after its closing quote.
func (r *Reader) parseQuoted(start int) (field []byte, after int) {
	text, kept := r.text, len(r.unescaped)
	for at := start; ; {
		closing := r.quote.find(text, at, '"')
		switch {
		case closing+1 >= len(text) && !r.atEOF:
			return nil, incomplete
		case closing == len(text):
			r.record.Fault = ErrUnclosedQuote
			return text[start:], len(text)
		case closing+1 < len(text) && text[closing+1] == '"':
			r.unescaped = append(r.unescaped, text[at:closing+1]...)
			at = closing + 2
		case at == start:
			return text[start:closing], closing + 1
		default:
			r.unescaped = append(r.unescaped, text[at:closing]...)
			return r.unescaped[kept:], closing + 1
		}
	}
}

// lineEnd returns where the line that holds text[from] ends, and where the
// next one starts.
func (r *Reader) lineEnd(from int) (end, next int) {
	text := r.text
	if terminator := r.Dialect.Terminator; terminator != "" {
		if i := bytes.Index(text[from:], []byte(terminator)); i >= 0 {
			return from + i, from + i + len(terminator)
		}
		end = len(text)
	} else {
		lf, cr := r.lf.find(text, from, '\n'), r.cr.find(text, from, '\r')
		if lf < cr {
			return lf, lf + 1
		}
		if end = cr; cr+1 < len(text) && lf == cr+1 {
			return cr, lf + 1
		} else if cr+1 < len(text) {
			return cr, cr + 1
		}
	}
	if r.atEOF {
		return end, len(text)
	}
	return end, incomplete
}

func (r *Reader) add(field []byte) {
	if len(r.record.Fields) == maxFields {
		r.record.Fault = errTooManyFields
		return
	}
	r.record.Fields = append(r.record.Fields, field)
}

func orNil(field []byte) []byte {
	if len(field) == 0 {
		return nil
	}
	return field
}
