package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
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

// textRejects keeps bad lines in a file per attempt, so that their order does not
// depend on the workers and a failed attempt leaves none behind.
type textRejects struct {
	files journal.Scratch
	// splits are known once all have been read.
	splits []splitLines

	// These count in this process, so that a job can fail early.
	mu     sync.Mutex
	total  int64
	latest map[int]int64 // by split, of its latest attempt
}

// count changes the bad lines of a split's latest attempt, and returns all splits'.
func (r *textRejects) count(index int, bad int64) (total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest == nil {
		r.latest = map[int]int64{}
	}
	r.total += bad - r.latest[index]
	r.latest[index] = bad
	return r.total
}

// splitLines is an attempt's note.
type splitLines struct {
	Parts     []textPart
	Good, Bad int64
	// Spool names the file of bad lines, if there are any.
	Spool string
}

// splitRejects belongs to the attempt that is reading its split.
type splitRejects struct {
	splitLines
	index   int
	file    *storage.Writer
	encoder *gob.Encoder
}

// textPart is a range of a file that has been read to its end.
type textPart struct {
	File, Head, LineEnd string
	Quotes, StartsFile  bool
	Lines               int64
}

// spooledLine is a bad line on disk. Line counts from the start of its part.
type spooledLine struct {
	Part   int
	Line   int64
	Reason string
	Text   []byte
}

// add keeps a record of the split's current part, and returns the job's bad lines so far.
func (r *textRejects) add(ctx context.Context, split *splitRejects, record *delimited.Record, fault error) (total int64, err error) {
	if split.file == nil {
		if split.Spool, split.file, err = r.files.Create(ctx); err != nil {
			return 0, spoolError(err)
		}
		split.encoder = gob.NewEncoder(split.file)
	}
	lines := int64(1)
	if record.Fault != nil {
		lines = record.Lines // a stray quote has joined lines that were records
	}
	split.Bad += lines
	return r.count(split.index, split.Bad), spoolError(split.encoder.Encode(spooledLine{len(split.Parts), record.Line, fault.Error(), record.Raw}))
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the bad lines: %w", err)
}

func (s *splitRejects) endPart(shape *textShape, startsFile bool, lines, good int64) {
	part := textPart{
		File: shape.name(), Head: shape.header, LineEnd: shape.dialect.Terminator,
		Quotes: shape.dialect.Quotes, StartsFile: startsFile, Lines: lines,
	}
	if shape.decoded || shape.markSize > 0 {
		part.Head = delimited.ByteOrderMark + part.Head
	}
	s.Parts, s.Good = append(s.Parts, part), s.Good+good
}

// finish ends an attempt that has failed, or else returns its note.
func (s *splitRejects) finish(failure error) ([]byte, error) {
	if s.file != nil {
		defer s.file.Abort()
		if failure == nil {
			failure = spoolError(s.file.Commit())
		}
	}
	if failure != nil {
		return nil, failure
	}
	return mapreduce.EncodeNote(s.splitLines)
}

// collect takes in all splits' notes.
func (t *Text) collect(ctx context.Context, receipts []mapreduce.Receipt) (err error) {
	if t.rejects.splits, err = mapreduce.DecodeNotes[splitLines](receipts); err != nil {
		return err
	}
	// No one process has to have seen so many.
	if _, bad := t.Lines(); bad > t.options.MaxBadLines {
		for line, err := range t.BadLines(ctx) {
			return cmp.Or(err, t.tooManyBad(fmt.Errorf("%s, line %d: %s", line.File, line.Line, line.Reason)))
		}
	}
	return nil
}

func (t *Text) tooManyBad(example error) error {
	return fmt.Errorf("more lines are bad than the %d that --max-errors allows, such as %w", t.options.MaxBadLines, example)
}

// Lines returns how many lines gave cells and how many were bad. Like BadLines,
// it is for when all splits have been read.
func (t *Text) Lines() (good, bad int64) {
	for _, split := range t.rejects.splits {
		good, bad = good+split.Good, bad+split.Bad
	}
	return good, bad
}

// BadLines yields the bad lines in the order of the input, or an error that ends them.
func (t *Text) BadLines(ctx context.Context) iter.Seq2[BadLine, error] {
	return func(yield func(BadLine, error) bool) {
		var lines int64 // of the current file so far
		for _, split := range t.rejects.splits {
			linesBefore := make([]int64, len(split.Parts))
			for i, part := range split.Parts {
				if part.StartsFile {
					lines = 0
				}
				linesBefore[i], lines = lines, lines+part.Lines
			}
			if split.Spool != "" && !split.replay(ctx, linesBefore, yield) {
				return
			}
		}
	}
}

func (s *splitLines) replay(ctx context.Context, linesBefore []int64, yield func(BadLine, error) bool) (more bool) {
	file, err := journal.OpenScratch(ctx, s.Spool)
	if err != nil {
		yield(BadLine{}, spoolError(err))
		return false
	}
	defer file.Close()
	stream := file.Stream(0, file.Size())
	defer stream.Close()
	for decoder := gob.NewDecoder(bufio.NewReader(stream)); ; {
		var spooled spooledLine
		if err := decoder.Decode(&spooled); errors.Is(err, io.EOF) {
			return true
		} else if err != nil {
			yield(BadLine{}, spoolError(err))
			return false
		}
		part := s.Parts[spooled.Part]
		line := BadLine{
			File: part.File, Line: linesBefore[spooled.Part] + spooled.Line + 1, Reason: spooled.Reason,
			Text: part.withLineEnd(spooled.Text), Head: part.Head, Quotes: part.Quotes,
		}
		if !yield(line, nil) {
			return false
		}
	}
}

func (p *textPart) withLineEnd(text []byte) []byte {
	lineEnd := cmp.Or(p.LineEnd, "\n")
	if bytes.HasSuffix(text, []byte(lineEnd)) || p.LineEnd == "" && bytes.HasSuffix(text, []byte("\r")) {
		return text
	}
	return append(text, lineEnd...)
}

// Close removes the bad lines from disk, unless a journal keeps them. What cannot
// be removed is closed to other users, and not worth failing a job for.
func (t *Text) Close() { _ = t.rejects.files.Close() }
