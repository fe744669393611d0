package mapreduce

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/cell"
)

// Plan is a source's input, divided.
type Plan struct {
	Splits []Split
	Traits Traits
	// Keys are the ranges that splits by key must tile.
	Keys []cell.Range
	// Workers is how many workers suit the source; 0 is one per processor.
	Workers int
	// Paced says that the source applies Settings.Rate itself, through [Paced] or
	// [Task.Pace]. Otherwise the engine applies it to what reaches the sink.
	Paced bool
	// Fingerprint, if set, differs for any other input with the same keys and
	// files. A job is not resumed once it has changed.
	Fingerprint string
	// Varies says that a split read again may yield other cells, as it may under a
	// user's mapper, or once the job has written the table that it reads. Its sort is
	// then saved before it is read, so that a resume goes on with the same cells.
	Varies bool
	// Collect, if set, gets the receipts of all splits, in order, once all have
	// been read: in whichever process, and before the sink commits. Where there is
	// a sort, that is also before the sink is prepared.
	Collect func(context.Context, []Receipt) error
}

func (p *Plan) collect(ctx context.Context, receipts []Receipt) error {
	if p.Collect == nil {
		return nil
	}
	return p.Collect(ctx, receipts)
}

// Split is a unit of work that can be written down: a key range, or else byte
// ranges of files. A key range belongs to no region, so it survives moves,
// splits and merges.
type Split struct {
	Keys  cell.Range
	Files []FileRange
	// Server is where the data is expected, for spreading the workers.
	Server string
	// Size estimates the split's bytes, for progress.
	Size int64
}

// FileRange is the records of a file that start from Start up to End.
type FileRange struct {
	URL        string
	Start, End int64
	FileSize   int64
	// Modified is the file's time in milliseconds, or 0 if that says nothing.
	Modified int64
}

// String names the split in messages.
func (s Split) String() string {
	switch len(s.Files) {
	case 0:
		return "rows " + s.Keys.String()
	case 1:
		return fmt.Sprintf("%s, bytes %d to %d", s.Files[0].URL, s.Files[0].Start, s.Files[0].End)
	}
	return fmt.Sprintf("%s and %d more files", s.Files[0].URL, len(s.Files)-1)
}

// CheckTiling proves that every key and byte of the input is in exactly one split.
func (p *Plan) CheckTiling() error {
	var keys []cell.Range
	var files []FileRange
	for _, split := range p.Splits {
		if len(split.Files) == 0 {
			keys = append(keys, split.Keys)
		}
		files = append(files, split.Files...)
	}
	if overlap, found := firstOverlap(keys); found {
		return fmt.Errorf("the plan has rows %s in two splits", overlap)
	}
	if covered, wanted := cell.Union(keys), cell.Union(p.Keys); !slices.EqualFunc(covered, wanted, cell.Range.Equal) {
		return fmt.Errorf("the plan's splits cover rows %s, not %s", covered, wanted)
	}
	return checkFileTiling(files)
}

// firstOverlap sorts ranges and returns rows that two of them share.
func firstOverlap(ranges []cell.Range) (cell.Range, bool) {
	slices.SortFunc(ranges, func(a, b cell.Range) int { return bytes.Compare(a.Start, b.Start) })
	for i := 1; i < len(ranges); i++ {
		if shared := ranges[i-1].Intersect(ranges[i]); !shared.Empty() {
			return shared, true
		}
	}
	return cell.Range{}, false
}

func checkFileTiling(files []FileRange) error {
	slices.SortFunc(files, func(a, b FileRange) int {
		return cmp.Or(strings.Compare(a.URL, b.URL), cmp.Compare(a.Start, b.Start))
	})
	var next int64
	for i, part := range files {
		if part.Start != next {
			return fmt.Errorf("the plan's splits of %s do not meet at byte %d", part.URL, next)
		}
		if next = part.End; i+1 == len(files) || files[i+1].URL != part.URL {
			if part.End != part.FileSize {
				return fmt.Errorf("the plan's splits of %s end at byte %d of %d", part.URL, part.End, part.FileSize)
			}
			next = 0
		}
	}
	return nil
}

func (s Split) weight() float64 { return float64(max(s.Size, 1)) }
