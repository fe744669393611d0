package delimited

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Section opens the bytes of a text from start up to end.
type Section func(start, end int64) io.ReadCloser

// Borders moves each of the ascending cuts of a text forward to the start of a
// record, or to end, so that the pieces between them can be read apart and give
// exactly the records of the whole. The text's records run from start to end,
// and its dialect has no Terminator.
//
// Without quotes any line starts a record. With them that depends on all that
// came before, so the workers follow the quotes through each piece twice at
// once, as if it began outside quotes and as if it began inside. Chaining
// those outcomes from the start of the text then tells which was true.
func Borders(ctx context.Context, open Section, dialect Dialect, start, end int64, cuts []int64, workers int) ([]int64, error) {
	borders := slices.Clone(cuts)
	err := forEach(ctx, len(cuts), workers, func(ctx context.Context, i int) (err error) {
		borders[i], err = nextLine(ctx, open, max(cuts[i], start), end)
		return err
	})
	if err != nil || !dialect.Quotes {
		return borders, err
	}

	lines := slices.Concat([]int64{start}, borders, []int64{end})
	pieces := make([]piece, len(lines)-1)
	err = forEach(ctx, len(pieces), workers, func(ctx context.Context, i int) (err error) {
		pieces[i], err = follow(ctx, open, dialect, lines[i], lines[i+1], i == len(pieces)-1)
		return err
	})
	if err != nil {
		return nil, err
	}
	inside := make([]bool, len(pieces)) // at the start of each
	for i := range borders {
		if inside[i+1] = pieces[i].fromOutside.inside; inside[i] {
			inside[i+1] = pieces[i].fromInside.inside
		}
	}
	following := end
	for i := len(borders) - 1; i >= 0; i-- {
		if !inside[i+1] {
			following = borders[i]
		} else if lineEnd := pieces[i+1].firstRecordEnd; lineEnd >= 0 {
			if following, err = nextLine(ctx, open, lineEnd, end); err != nil {
				return nil, err
			}
		}
		borders[i] = following
	}
	return borders, nil
}

func forEach(ctx context.Context, n, workers int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// scan passes the bytes from start up to end to visit, until that returns false.
func scan(ctx context.Context, open Section, start, end int64, chunkSize int, visit func(chunk []byte, offset int64) bool) (err error) {
	if start >= end {
		return nil
	}
	in := open(start, end)
	defer func() { err = errors.Join(err, in.Close()) }()
	buffer := make([]byte, min(int64(chunkSize), end-start))
	for at := start; at < end; at += int64(len(buffer)) {
		chunk := buffer[:min(int64(len(buffer)), end-at)]
		if _, err := io.ReadFull(in, chunk); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil || !visit(chunk, at) {
			return err
		}
	}
	return nil
}

// nextLine returns the position after the first line end from start, or end.
func nextLine(ctx context.Context, open Section, start, end int64) (int64, error) {
	next, afterCR := end, false
	err := scan(ctx, open, start, end, 16<<10, func(chunk []byte, offset int64) bool {
		for i, c := range chunk {
			if c == '\n' {
				next = offset + int64(i) + 1
				return false
			}
			if afterCR {
				next = offset + int64(i)
				return false
			}
			afterCR = c == '\r'
		}
		return true
	})
	return next, err
}

// piece is what becomes of the quotes in some whole lines.
type piece struct {
	fromOutside, fromInside quoteState
	// firstRecordEnd is the first line end outside quotes if the piece begins
	// inside them, or -1.
	firstRecordEnd int64
}

// follow reads a piece. Of the last one, only firstRecordEnd is of use.
func follow(ctx context.Context, open Section, dialect Dialect, start, end int64, last bool) (piece, error) {
	lineStart := [2]byte{'\n', '\n'}
	p := piece{fromOutside: quoteState{before: lineStart}, fromInside: quoteState{inside: true, before: lineStart}, firstRecordEnd: -1}
	err := scan(ctx, open, start, end, 256<<10, func(chunk []byte, offset int64) bool {
		if p.fromOutside == p.fromInside && p.firstRecordEnd >= 0 { // they never part again
			p.fromOutside.advance(chunk, dialect, false)
			p.fromInside = p.fromOutside
			return true
		}
		p.fromOutside.advance(chunk, dialect, false)
		if i := p.fromInside.advance(chunk, dialect, p.firstRecordEnd < 0); i >= 0 {
			p.firstRecordEnd = offset + int64(i)
		}
		return !last || p.firstRecordEnd < 0
	})
	return p, err
}

// quoteState follows quotes by the rules of [Reader], without finding fields.
// It takes "" inside quotes as closing them and opening them again.
type quoteState struct {
	inside     bool
	justClosed bool
	before     [2]byte // the last two bytes
}

// advance moves over text. If asked, it returns the index of the first line end
// outside quotes; otherwise, or if there is none, -1.
func (s *quoteState) advance(text []byte, dialect Dialect, findLineEnd bool) int {
	lineEnd := -1
	for at := 0; ; at++ {
		plain := text[at:]
		size := bytes.IndexByte(plain, '"')
		if size >= 0 {
			plain = plain[:size]
		}
		if findLineEnd && lineEnd < 0 && !s.inside {
			if i := bytes.IndexAny(plain, "\r\n"); i >= 0 {
				lineEnd = at + i
			}
		}
		for _, c := range plain[max(0, len(plain)-2):] {
			s.before, s.justClosed = [2]byte{s.before[1], c}, false
		}
		if size < 0 {
			return lineEnd
		}
		last := s.before[1]
		opens := s.justClosed || last == dialect.Separator || last == '\n' || last == '\r' ||
			dialect.Padded && s.before == [2]byte{dialect.Separator, ' '}
		*s = quoteState{inside: !s.inside && opens, justClosed: s.inside, before: [2]byte{last, '"'}}
		at += size
	}
}
