package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// The order of logs is not the order of edits: a region moves between servers,
// and recovered edits repeat older ones. So a cell takes its edit's place
// through the sort, in a stamp before its value. A prefix before its row names
// its target, so that all tables share one sort.
//
//	prefix: uint32 hash of the target
//	stamp:  uint8 size of the stamp, uint32 hash of the region, uvarint sequence, uvarint write time
const prefixSize = 4

type stamp []byte

func appendStamp(s stamp, edit *wal.Entry) stamp {
	s = binary.BigEndian.AppendUint32(append(s[:0], 0), uint32(xxhash.Sum64(edit.Region)))
	s = binary.AppendUvarint(binary.AppendUvarint(s, uint64(edit.Sequence)), uint64(edit.WriteTime))
	s[0] = byte(len(s))
	return s
}

func (s stamp) parse() (region uint32, sequence, writeTime uint64) {
	sequence, n := binary.Uvarint(s[5:])
	writeTime, _ = binary.Uvarint(s[5+n:])
	return binary.BigEndian.Uint32(s[1:]), sequence, writeTime
}

// after reports whether s is of a later edit. A region's sequence numbers
// decide, as they do on a server, whatever the clocks said. They start again in
// a table that was made anew, so between regions the time decides.
func (s stamp) after(other stamp) bool {
	region, sequence, writeTime := s.parse()
	otherRegion, otherSequence, otherTime := other.parse()
	if region == otherRegion {
		return sequence > otherSequence
	}
	return cmp.Or(cmp.Compare(writeTime, otherTime), cmp.Compare(sequence, otherSequence)) > 0
}

// appendHead starts a copy of c whose row and value differ in length from its own.
func appendHead(out cell.Block, c cell.Cell, row, value int) cell.Block {
	out = slices.Grow(out, 4+len(c)+row+value)
	head := out[len(out):][:4+cellHeadSize]
	binary.BigEndian.PutUint32(head, uint32(len(c)+row+value))
	binary.BigEndian.PutUint32(head[4:], binary.BigEndian.Uint32(c)+uint32(row))
	binary.BigEndian.PutUint32(head[8:], binary.BigEndian.Uint32(c[4:])+uint32(value))
	binary.BigEndian.PutUint16(head[12:], binary.BigEndian.Uint16(c[8:])+uint16(row))
	return out[:len(out)+len(head)]
}

// cutCell returns the key without the row's length, and all that follows the key.
func cutCell(c cell.Cell) (key, payload []byte) {
	end := 8 + len(c.Key())
	return c[cellHeadSize:end], c[end:]
}

func appendStamped(out cell.Block, c cell.Cell, prefix []byte, s stamp) cell.Block {
	key, payload := cutCell(c)
	out = append(appendHead(out, c, prefixSize, len(s)), prefix[0], prefix[1], prefix[2], prefix[3])
	return append(append(append(out, key...), s...), payload...)
}

// SortedWAL holds the chosen cells of a set of logs. It must be closed.
type SortedWAL struct {
	*mapreduce.Gathered
	logs *WAL
}

// Sort reads the logs into a sort.
func (w *WAL) Sort(ctx context.Context, settings mapreduce.Settings) (SortedWAL, mapreduce.Report, error) {
	read := func(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
		return alongside(ctx, emit, func(ctx context.Context, batcher *cell.Batcher) error {
			return w.surveyLog(ctx, task, settings, (&stamper{batcher: batcher}).add)
		})
	}
	gathered, report, err := mapreduce.Gather(ctx, logSource{w, read}, settings)
	if err == nil {
		if err = w.checkPrefixes(); err != nil {
			err = errors.Join(err, gathered.Close())
		}
	}
	return SortedWAL{gathered, w}, report, err
}

// alongside runs fill while emit works on its earlier batches. A log cannot be
// divided, so this is how a large one gets a second processor.
func alongside(ctx context.Context, emit cell.Emit, fill func(context.Context, *cell.Batcher) error) error {
	// The sort pauses now and then to order its buffer, and these bridge that.
	const ahead = 16
	full, free := make(chan cell.Block, ahead), make(chan cell.Block, ahead+2)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(full)
		var batcher cell.Batcher
		batcher.Emit = func(batch cell.Batch) error {
			select {
			case full <- batch.Cells:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			select {
			case batcher.Cells = <-free:
			default:
				batcher.Cells = make(cell.Block, 0, cell.BatchSize+cell.BatchSize/8)
			}
			return nil
		}
		if err := fill(ctx, &batcher); err != nil {
			return err
		}
		return batcher.Flush()
	})
	group.Go(func() error {
		for cells := range full {
			if err := emit(cell.Batch{Cells: cells}); err != nil {
				return err
			}
			if cap(cells) <= 2*cell.BatchSize { // a huge edit's memory is not kept
				free <- cells[:0]
			}
		}
		return nil
	})
	return group.Wait()
}

// prefixOf returns what a target's rows start with in the sort. It is the same in every process.
func prefixOf(target schema.TableName) []byte {
	return binary.BigEndian.AppendUint32(nil, uint32(xxhash.Sum64String(target.String())))
}

// checkPrefixes refuses the rare targets whose rows the sort would mix.
func (w *WAL) checkPrefixes() error {
	owners := map[string]schema.TableName{}
	for _, table := range w.survey.ByName {
		if table.Target == nil {
			continue
		}
		prefix := string(prefixOf(*table.Target))
		if other, taken := owners[prefix]; taken && other != *table.Target {
			return fmt.Errorf("the names of %s and %s have the same hash; replay them in separate runs", other, table.Target)
		}
		owners[prefix] = *table.Target
	}
	return nil
}

// stamper prepares one log's edits for the sort.
type stamper struct {
	batcher *cell.Batcher
	stamp   stamp
	// prefix is that of table, the last one seen.
	table  *WALTable
	prefix []byte
}

func (s *stamper) add(edit *wal.Entry, table *WALTable) error {
	if table != s.table {
		s.table, s.prefix = table, prefixOf(*table.Target)
	}
	s.stamp = appendStamp(s.stamp, edit)
	for c := range edit.Cells.Cells() {
		s.batcher.Cells = appendStamped(s.batcher.Cells, c, s.prefix, s.stamp)
	}
	return s.batcher.EndRow()
}

// Edits returns a target's cells, in order and divided as its sink needs. Of
// cells with equal keys it keeps the one that was written last.
func (s SortedWAL) Edits(target schema.TableName, needs mapreduce.Needs) mapreduce.Source {
	traits, _ := s.logs.survey.Traits(target)
	return latestEdits{s.Part(prefixOf(target), traits, needs)}
}

type latestEdits struct{ mapreduce.Source }

func (l latestEdits) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	s := settler{batcher: cell.Batcher{Emit: emit}}
	if err := l.Source.Read(ctx, task, s.add); err != nil {
		return err
	}
	task.Counters.Add(mapreduce.Group, mapreduce.CellsSuperseded, s.superseded)
	return s.batcher.Flush()
}

// settler takes prefixes and stamps off sorted cells, and keeps one for each key.
type settler struct {
	batcher cell.Batcher
	// The batch's last cell starts at lastAt, and had that stamp. It stays in the
	// batch until a cell with another key comes.
	lastAt     int
	stamp      stamp
	superseded int64
}

func (s *settler) add(batch cell.Batch) (err error) {
	for c := range batch.Cells.Cells() {
		key, payload := cutCell(c)
		key, own := key[prefixSize:], stamp(payload[:payload[0]])
		if len(s.batcher.Cells) > 0 {
			last := s.batcher.Cells[s.lastAt:].First()
			switch lastKey, _ := cutCell(last); {
			case !bytes.Equal(last.Row(), c.Row()[prefixSize:]):
				err = s.batcher.EndRow()
			// Markers with other visibility labels hide other cells.
			case !bytes.Equal(lastKey, key), c.Type() != cell.Put && len(c.Tags())+len(last.Tags()) > 0:
				err = s.batcher.EndCell()
			case own.after(s.stamp):
				s.superseded++
				s.batcher.Cells = s.batcher.Cells[:s.lastAt]
			default: // within one edit, the sort puts the later cell first
				s.superseded++
				continue
			}
			if err != nil {
				return err
			}
		}
		s.lastAt, s.stamp = len(s.batcher.Cells), append(s.stamp[:0], own...)
		s.batcher.Cells = append(append(appendHead(s.batcher.Cells, c, -prefixSize, -len(own)), key...), payload[len(own):]...)
	}
	return nil
}
