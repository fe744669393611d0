package source

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"sync/atomic"

	"github.com/hbmr/hbmr/internal/delimited"
)

// BadLine is a record that was set aside.
type BadLine struct {
	File string
	// Line counts from 1.
	Line   int64
	Reason string
	// Text is the record as it came, with a line end even if it had none.
	Text []byte
	// Head is what a file of such records must start with to be read as File
	// was: its header, if any, after a byte order mark if Text has been decoded.
	Head string
	// Quotes says that File was read as CSV.
	Quotes bool
}

// textRejects keeps bad lines on local disk, in a file per split, so that their
// order does not depend on the workers and a failed attempt leaves none behind.
type textRejects struct {
	dir    string
	splits []splitRejects
	count  atomic.Int64
}

// splitRejects belongs to the attempt that is reading its split.
type splitRejects struct {
	parts     []textPart
	good, bad int64

	path    string
	file    *os.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

// textPart is a range of a file that has been read to its end.
type textPart struct {
	file, head, lineEnd string
	quotes, startsFile  bool
	lines               int64
}

// spooledLine is a bad line on disk. Line counts from the start of its part.
type spooledLine struct {
	Part   int
	Line   int64
	Reason string
	Text   []byte
}

// add keeps a record of the split's current part, and returns the job's bad lines so far.
func (r *textRejects) add(split *splitRejects, record *delimited.Record, fault error) (total int64, err error) {
	if split.file == nil {
		if split.file, err = os.CreateTemp(r.dir, "hbmr-rejects-"); err != nil {
			return 0, spoolError(err)
		}
		split.path, split.buffer = split.file.Name(), bufio.NewWriter(split.file)
		split.encoder = gob.NewEncoder(split.buffer)
	}
	lines := int64(1)
	if record.Fault != nil {
		lines = record.Lines // a stray quote has joined lines that were records
	}
	split.bad += lines
	return r.count.Add(lines), spoolError(split.encoder.Encode(spooledLine{len(split.parts), record.Line, fault.Error(), record.Raw}))
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the bad lines: %w; choose a folder with room by --work-dir", err)
}

func (s *splitRejects) endPart(shape *textShape, startsFile bool, lines, good int64) {
	part := textPart{
		file: shape.name(), head: shape.header, lineEnd: shape.dialect.Terminator,
		quotes: shape.dialect.Quotes, startsFile: startsFile, lines: lines,
	}
	if shape.decoded || shape.markSize > 0 {
		part.head = delimited.ByteOrderMark + part.head
	}
	s.parts, s.good = append(s.parts, part), s.good+good
}

func (s *splitRejects) finish() error {
	if s.file == nil {
		return nil
	}
	err := errors.Join(s.buffer.Flush(), s.file.Close())
	s.file, s.buffer, s.encoder = nil, nil, nil
	return spoolError(err)
}

// discard forgets what a split has set aside. A file that cannot be removed is
// closed to other users, and not worth failing a job for.
func (r *textRejects) discard(index int) {
	split := &r.splits[index]
	if split.path != "" {
		_ = os.Remove(split.path)
	}
	r.count.Add(-split.bad)
	*split = splitRejects{}
}

// Lines returns how many lines gave cells and how many were bad. Like BadLines,
// it is for when all splits have been read.
func (t *Text) Lines() (good, bad int64) {
	for _, split := range t.rejects.splits {
		good, bad = good+split.good, bad+split.bad
	}
	return good, bad
}

// BadLines yields the bad lines in the order of the input, or an error that ends them.
func (t *Text) BadLines() iter.Seq2[BadLine, error] {
	return func(yield func(BadLine, error) bool) {
		var lines int64 // of the current file so far
		for _, split := range t.rejects.splits {
			linesBefore := make([]int64, len(split.parts))
			for i, part := range split.parts {
				if part.startsFile {
					lines = 0
				}
				linesBefore[i], lines = lines, lines+part.lines
			}
			if split.path != "" && !split.replay(linesBefore, yield) {
				return
			}
		}
	}
}

func (s *splitRejects) replay(linesBefore []int64, yield func(BadLine, error) bool) (more bool) {
	file, err := os.Open(s.path)
	if err != nil {
		yield(BadLine{}, spoolError(err))
		return false
	}
	defer file.Close()
	for decoder := gob.NewDecoder(file); ; {
		var spooled spooledLine
		if err := decoder.Decode(&spooled); errors.Is(err, io.EOF) {
			return true
		} else if err != nil {
			yield(BadLine{}, spoolError(err))
			return false
		}
		part := s.parts[spooled.Part]
		line := BadLine{
			File: part.file, Line: linesBefore[spooled.Part] + spooled.Line + 1, Reason: spooled.Reason,
			Text: part.withLineEnd(spooled.Text), Head: part.head, Quotes: part.quotes,
		}
		if !yield(line, nil) {
			return false
		}
	}
}

func (p *textPart) withLineEnd(text []byte) []byte {
	lineEnd := cmp.Or(p.lineEnd, "\n")
	if last := string(text[max(0, len(text)-len(lineEnd)):]); last == lineEnd || p.lineEnd == "" && last == "\r" {
		return text
	}
	return append(text, lineEnd...)
}

// Close removes the bad lines from disk.
func (t *Text) Close() {
	for i := range t.rejects.splits {
		t.rejects.discard(i)
	}
}
