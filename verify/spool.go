package verify

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

// maxInline is the size up to which a spool travels in its receipt.
const maxInline = 8 << 10

// spool is cells that an attempt keeps for later, as frames: a uint32 length, a
// CRC-32, and a block compressed with S2. They are in Data or else in File.
type spool struct {
	Data []byte `json:"data,omitempty"`
	File string `json:"file,omitempty"`
	Size int64  `json:"size,omitempty"`
}

const frameHeaderSize = 8

// spoolWriter fills a spool. It ends with finish or abort.
type spoolWriter struct {
	ctx    context.Context
	folder *journal.Scratch
	// pending gathers small additions into one frame.
	pending cell.Block
	frames  []byte // not yet in the file
	name    string
	file    *storage.Writer
	size    int64
}

// flushFull makes a frame of pending, once that is worth it.
func (w *spoolWriter) flushFull() error {
	if len(w.pending) < cell.BatchSize {
		return nil
	}
	return w.flush()
}

func (w *spoolWriter) flush() (err error) {
	if len(w.pending) == 0 {
		return nil
	}
	start := len(w.frames)
	w.frames = slices.Grow(w.frames, frameHeaderSize+s2.MaxEncodedLen(len(w.pending)))
	frame := w.frames[start:cap(w.frames)]
	packed := s2.EncodeSnappy(frame[frameHeaderSize:], w.pending)
	binary.BigEndian.PutUint32(frame, uint32(len(packed)))
	binary.BigEndian.PutUint32(frame[4:], crc32.ChecksumIEEE(packed))
	w.frames, w.pending = w.frames[:start+frameHeaderSize+len(packed)], w.pending[:0]
	if w.size += int64(len(w.frames) - start); w.size <= maxInline {
		return nil
	}
	if w.file == nil {
		if w.name, w.file, err = w.folder.Create(w.ctx); err != nil {
			return err
		}
	}
	_, err = w.file.Write(w.frames)
	w.frames = w.frames[:0]
	return err
}

func (w *spoolWriter) finish() (spool, error) {
	if err := w.flush(); err != nil || w.file == nil {
		return spool{Data: w.frames, Size: w.size}, err
	}
	return spool{File: w.name, Size: w.size}, w.file.Commit()
}

func (w *spoolWriter) abort() {
	if w.file != nil { // whatever is left goes with the folder
		w.file.Abort()
	}
}

// remove frees the spool's file early.
func (s spool) remove(ctx context.Context) {
	if s.File != "" {
		journal.RemoveScratch(ctx, s.File)
	}
}

// read is the spool's [Reader].
func (s spool) read(ctx context.Context, emit cell.Emit) error {
	var stored io.Reader = bytes.NewReader(s.Data)
	if s.File != "" {
		file, err := journal.OpenScratch(ctx, s.File)
		if err != nil {
			return err
		}
		defer file.Close()
		stream := file.Stream(0, file.Size())
		defer stream.Close()
		stored = bufio.NewReader(stream)
	}
	var packed, cells []byte
	for offset := int64(0); offset < s.Size; offset += frameHeaderSize + int64(len(packed)) {
		var err error
		if packed, err = readFrame(stored, packed, s.Size-offset); err == nil {
			cells, err = s2.Decode(cells[:cap(cells)], packed)
		}
		if err != nil {
			return fmt.Errorf("the work file %s is damaged at byte %d: %w; run the job again", s.File, offset, err)
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := emit(cell.Batch{Cells: cells, Partial: true}); err != nil {
			return err
		}
	}
	return nil
}

func readFrame(stored io.Reader, buffer []byte, left int64) ([]byte, error) {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(stored, header[:]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if int64(size) > min(left-frameHeaderSize, 2*cell.MaxSize) {
		return nil, errors.New("a frame is too long")
	}
	buffer = slices.Grow(buffer[:0], size)[:size]
	if _, err := io.ReadFull(stored, buffer); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(buffer) != binary.BigEndian.Uint32(header[4:]) {
		return nil, errors.New("a frame does not match its checksum")
	}
	return buffer, nil
}
