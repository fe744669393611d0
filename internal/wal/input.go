package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// errCut says that the log ends inside what was being read.
var errCut = errors.New("the log ends early")

// input is a buffer that keeps the current entry in one piece. What its methods
// return is valid until the next peek or take.
type input struct {
	source io.Reader
	// buffer holds the entry from start, and has been parsed up to at.
	buffer    []byte
	start, at int
	dropped   int64 // the bytes before the buffer
	drained   bool
	failure   error // the source's
}

// Offset returns where in the log the last entry starts.
func (in *input) Offset() int64 { return in.dropped + int64(in.start) }

// release starts the next entry.
func (in *input) release() { in.start = in.at }

// held returns the entry so far, and whatever has been read beyond it.
func (in *input) held() []byte { return in.buffer[in.start:] }

// taken returns how much of the entry has been parsed.
func (in *input) taken() int { return in.at - in.start }

// peek returns at least the next n bytes, unless the log ends first.
func (in *input) peek(n int) []byte {
	if len(in.buffer)-in.at < n {
		in.fill(n)
	}
	return in.buffer[in.at:]
}

// fill grows the buffer only as bytes arrive, so a false length costs nothing.
func (in *input) fill(n int) {
	const smallest = 256 << 10
	for len(in.buffer)-in.at < n && !in.drained {
		if len(in.buffer) == cap(in.buffer) {
			held, room := in.held(), in.buffer[:0]
			if 2*len(held) >= cap(room) {
				room = make([]byte, 0, max(2*cap(room), smallest))
			}
			in.dropped += int64(in.start)
			room = append(room, held...)
			in.buffer, in.start, in.at = room, 0, in.taken()
		}
		read, err := in.source.Read(in.buffer[len(in.buffer):cap(in.buffer)])
		in.buffer, in.drained = in.buffer[:len(in.buffer)+read], err != nil
		if err != io.EOF { // a wrapped EOF is a failed read
			in.failure = err
		}
	}
}

func (in *input) take(n int) ([]byte, error) {
	rest := in.peek(n)
	if len(rest) < n {
		return nil, errCut
	}
	in.at += n
	return rest[:n], nil
}

// size takes a uvarint that may not exceed limit.
func (in *input) size(limit int) (int, error) {
	size, n := binary.Uvarint(in.peek(binary.MaxVarintLen64 + 1))
	if n == 0 {
		return 0, errCut
	}
	if n < 0 || size > uint64(limit) {
		return 0, fmt.Errorf("a length exceeds its limit of %d bytes", limit)
	}
	in.at += n
	return int(size), nil
}

// sized takes bytes that follow their size.
func (in *input) sized(limit int) ([]byte, error) {
	size, err := in.size(limit)
	if err != nil {
		return nil, err
	}
	return in.take(size)
}

func int32At(b []byte) int64 { return int64(binary.BigEndian.Uint32(b)) }
