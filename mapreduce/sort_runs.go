package mapreduce

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/extsort"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

// A run on shared storage is frames of sorted cells, and a last one that is their
// index: a cell for each frame, with its last row, and its offset as the timestamp.
//
//	frame: uint32 CRC-32 of the rest, uint32 length, uint32 compressed length, compressed cells
//
// The journal's version covers it.
const (
	frameHeaderSize = 12
	// stretchesPerRun bounds what a receipt says of where a run's cells lie.
	stretchesPerRun = 64
)

// sharedRun describes a run. One without cells has no file.
type sharedRun struct {
	Name, Codec   string
	Size, IndexAt int64
	Rows          cell.Range
	Sample        []extsort.Stretch
}

type runWriter struct {
	path  storage.Path
	codec codec.Codec

	out       *storage.Writer // nil before the first cell
	run       sharedRun
	index     cell.Block
	stretches []extsort.Stretch // one for each frame
	frame     []byte
}

func (w *runWriter) add(ctx context.Context, cells cell.Block) (err error) {
	if w.out == nil {
		if w.out, err = w.path.Create(ctx, 0o600); err != nil {
			return err
		}
		w.run = sharedRun{Name: w.path.Base(), Codec: w.codec.String(), Rows: cell.Range{Start: bytes.Clone(cells.First().Row())}}
	}
	last := bytes.Clone(lastRow(cells))
	w.index = w.index.Append(&cell.Fields{Row: last, Timestamp: w.run.Size, Type: cell.Put})
	w.stretches = append(w.stretches, extsort.Stretch{Row: last, Size: int64(len(cells))})
	return w.write(cells)
}

func (w *runWriter) write(cells cell.Block) (err error) {
	if w.frame, err = w.codec.Compress(append(w.frame[:0], make([]byte, frameHeaderSize)...), cells); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(w.frame[4:], uint32(len(cells)))
	binary.BigEndian.PutUint32(w.frame[8:], uint32(len(w.frame)-frameHeaderSize))
	binary.BigEndian.PutUint32(w.frame, crc32.ChecksumIEEE(w.frame[4:]))
	w.run.Size += int64(len(w.frame))
	_, err = w.out.Write(w.frame)
	return err
}

func (w *runWriter) finish() (sharedRun, error) {
	if w.out == nil {
		return sharedRun{}, nil
	}
	for group := range slices.Chunk(w.stretches, (len(w.stretches)+stretchesPerRun-1)/stretchesPerRun) {
		whole := extsort.Stretch{Row: group[len(group)-1].Row}
		for _, stretch := range group {
			whole.Size += stretch.Size
		}
		w.run.Sample, w.run.Rows.Stop = append(w.run.Sample, whole), cell.RowRange(whole.Row).Stop
	}
	w.run.IndexAt = w.run.Size
	if err := w.write(w.index); err != nil {
		return sharedRun{}, err
	}
	return w.run, w.out.Commit()
}

func (w *runWriter) abort() {
	if w.out != nil {
		w.out.Abort()
	}
}

// read passes the run's cells within keys to take.
func (r *sharedRun) read(ctx context.Context, folder storage.Path, keys cell.Range, take func(cell.Block) error) error {
	file, err := folder.Join(r.Name).Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	start, end := r.IndexAt, r.IndexAt
	err = r.readFrames(file, r.IndexAt, r.Size, func(index cell.Block) error {
		beyond := false
		for frame := range index.Cells() {
			if beyond {
				end = frame.Timestamp()
				break
			}
			if bytes.Compare(frame.Row(), keys.Start) >= 0 {
				start, beyond = min(start, frame.Timestamp()), !keys.StopsAfter(frame.Row())
			}
		}
		return nil
	})
	if err == nil {
		err = r.readFrames(file, start, end, func(cells cell.Block) error { return take(within(cells, keys)) })
	}
	if errors.Is(err, errDamaged) {
		return fmt.Errorf("the sorted run %s %w; %s", folder.Join(r.Name), err, journal.Afresh)
	}
	return err
}

var errDamaged = errors.New("is damaged")

func (r *sharedRun) readFrames(file *storage.File, start, end int64, take func(cell.Block) error) error {
	compression, err := codec.Parse(r.Codec)
	if err != nil {
		return err
	}
	if file.Size() != r.Size {
		return fmt.Errorf("%w: it has %d bytes and had %d", errDamaged, file.Size(), r.Size)
	}
	in := file.Stream(start, end)
	defer in.Close()
	var cells []byte
	for frame := make([]byte, frameHeaderSize); start < end; start += int64(len(frame)) {
		if _, err := io.ReadFull(in, frame[:frameHeaderSize]); err != nil {
			return err
		}
		length := int64(binary.BigEndian.Uint32(frame[8:]))
		if frameHeaderSize+length > min(end-start, 2*cell.MaxSize) {
			return fmt.Errorf("%w at byte %d", errDamaged, start)
		}
		frame = slices.Grow(frame[:frameHeaderSize], int(length))[:frameHeaderSize+length]
		if _, err := io.ReadFull(in, frame[frameHeaderSize:]); err != nil {
			return err
		}
		if binary.BigEndian.Uint32(frame) != crc32.ChecksumIEEE(frame[4:]) {
			return fmt.Errorf("%w at byte %d", errDamaged, start)
		}
		if cells, err = compression.Decompress(cells[:0], frame[frameHeaderSize:], int(binary.BigEndian.Uint32(frame[4:]))); err != nil {
			return err
		}
		if err := take(cells); err != nil {
			return err
		}
	}
	return nil
}

// within returns those of sorted cells that lie in keys.
func within(cells cell.Block, keys cell.Range) cell.Block {
	for len(cells) > 0 && bytes.Compare(cells.First().Row(), keys.Start) < 0 {
		_, cells = cells.Cut()
	}
	rest := cells
	for len(rest) > 0 && keys.StopsAfter(rest.First().Row()) {
		_, rest = rest.Cut()
	}
	return cells[:len(cells)-len(rest)]
}

func lastRow(cells cell.Block) (row []byte) {
	for c := range cells.Cells() {
		row = c.Row()
	}
	return row
}
