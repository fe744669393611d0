package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
)

// hfiles writes a table's HFiles. The sinks that embed it give them a home,
// and decide what becomes of them.
type hfiles struct {
	target
	layout
	options map[string]hfile.Options // by family
	now     time.Time
}

func (h *hfiles) Check(ctx context.Context, input mapreduce.Traits) (needs mapreduce.Needs, err error) {
	if err := h.check(ctx, input); err != nil {
		return needs, err
	}
	if err := h.checkEncryption(); err != nil {
		return needs, err
	}
	if h.now, err = journal.Pin(ctx, "time of the HFiles", func() (time.Time, error) { return time.Now(), nil }); err != nil {
		return needs, err
	}
	h.options = map[string]hfile.Options{}
	for _, family := range h.receivingFamilies() {
		if h.options[family.Name], err = h.hfileOptions(family.Name, h.now); err != nil {
			return needs, err
		}
		if _, err := hfile.NewWriter(io.Discard, h.options[family.Name]); err != nil {
			return needs, fmt.Errorf("cannot write HFiles for family %q: %w", family.Name, err)
		}
	}
	if !h.missing {
		h.borders = h.regions.Borders()
	}
	h.maxSize, err = h.maxFileSize()
	return mapreduce.Needs{
		Sorted: true, Borders: h.borders, MaxPieces: handful, Paced: true,
		Workers:       runtime.GOMAXPROCS(0) + 2, // the spare ones use the processors while others wait for a file to close
		ShortestPiece: time.Minute,               // each piece is one more file in its region
	}, err
}

func (h *hfiles) Prepare(ctx context.Context, input mapreduce.Traits) error {
	if err := h.prepare(ctx, input.SplitPoints); err != nil {
		return err
	}
	h.borders = h.regions.Borders()
	return nil
}

func (h *hfiles) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	w := &hfileWriter{inspector: h.newInspector(task)}
	for family, options := range h.options {
		w.families = append(w.families, &stamper{cutter: h.newCutter(ctx, family, options), name: []byte(family), now: h.now.UnixMilli()})
	}
	return w, nil
}

// collect returns the job's files, with few in any region.
func (h *hfiles) collect(ctx context.Context, receipts []mapreduce.Receipt) ([]storedFile, error) {
	var all []storedFile
	for _, receipt := range receipts {
		files, err := mapreduce.DecodeOutput[[]storedFile](receipt)
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	h.reportHidden(receipts)
	return h.join(ctx, all)
}

// hfileWriter deals one attempt's cells to their families.
type hfileWriter struct {
	inspector *inspector
	families  []*stamper
}

func (w *hfileWriter) Write(batch cell.Batch) error {
	cells, err := w.inspector.inspect(batch.Cells)
	if err != nil {
		return err
	}
	var family *stamper
	for c := range cells.Cells() {
		// A file refuses a second family, so a lone one need not be compared again.
		if family == nil || len(w.families) > 1 && !bytes.Equal(c.Family(), family.name) {
			if family = w.find(c.Family()); family == nil {
				return fmt.Errorf("the cell %s is in none of the families that the input declared", c.Key())
			}
		}
		if err := family.add(c); err != nil {
			return err
		}
	}
	return nil
}

func (w *hfileWriter) find(name []byte) *stamper {
	for _, family := range w.families {
		if bytes.Equal(family.name, name) {
			return family
		}
	}
	return nil
}

func (w *hfileWriter) Finish() (json.RawMessage, error) {
	for _, family := range w.families { // all files close side by side
		if err := family.release(nil); err != nil {
			return nil, err
		}
		if err := family.endFile(); err != nil {
			return nil, err
		}
	}
	var all []storedFile
	for _, family := range w.families {
		files, err := family.finish()
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return json.Marshal(all)
}

func (w *hfileWriter) Abort() {
	for _, family := range w.families {
		family.abort()
	}
}

// stamper replaces the timestamp cell.Latest with the job's time, since a
// server never does that in a file. Such a cell then waits for its new place
// among its column's versions.
type stamper struct {
	*cutter
	name    []byte
	now     int64
	waiting cell.Block
}

func (s *stamper) add(c cell.Cell) error {
	if len(s.waiting) > 0 {
		if err := s.release(c.Key()); err != nil {
			return err
		}
	}
	if c.Timestamp() != cell.Latest {
		return s.append(c)
	}
	fields := c.Fields()
	fields.Timestamp = s.now
	s.waiting = s.waiting.Append(&fields)
	return nil
}

// release writes the waiting cells that do not sort after next, or all if it is nil.
func (s *stamper) release(next cell.Key) error {
	rest := s.waiting
	for len(rest) > 0 && (next == nil || cell.Compare(rest.First().Key(), next) <= 0) {
		var c cell.Cell
		c, rest = rest.Cut()
		if err := s.append(c); err != nil {
			return err
		}
	}
	if len(rest) < len(s.waiting) {
		s.waiting = append(s.waiting[:0], rest...)
	}
	return nil
}
