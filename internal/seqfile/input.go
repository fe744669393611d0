package seqfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/hbmr/hbmr/internal/codec"
)

// Reads start small, for headers and tiny files, and double up to readSize.
const firstReadSize, readSize = 4 << 10, 256 << 10

var errCut = errors.New("the file is cut short; fetch a whole copy of it")

func damaged(format string, args ...any) error {
	return fmt.Errorf("the file is damaged (%w); fetch another copy of it", fmt.Errorf(format, args...))
}

// input is a buffered reader that lends its bytes until the next call. The
// buffer grows only as bytes arrive, so a false length costs nothing.
type input struct {
	src    io.Reader
	offset int64  // of unread's first byte, in the file
	unread []byte // lies within buffer
	buffer []byte
	err    error // src's first
}

// peek returns at least n unread bytes, or all that the file has left.
func (in *input) peek(n int) ([]byte, error) {
	for len(in.unread) < n && in.err == nil {
		if len(in.unread) == cap(in.unread) {
			if len(in.buffer) < readSize || len(in.unread) == len(in.buffer) {
				in.buffer = make([]byte, max(2*len(in.buffer), firstReadSize))
			}
			in.unread = in.buffer[:copy(in.buffer, in.unread)]
		}
		var got int
		got, in.err = in.src.Read(in.unread[len(in.unread):cap(in.unread)])
		in.unread = in.unread[:len(in.unread)+got]
	}
	if len(in.unread) < n && in.err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		return nil, in.err
	}
	return in.unread, nil
}

func (in *input) skip(n int) {
	in.unread = in.unread[n:]
	in.offset += int64(n)
}

func (in *input) take(n int) ([]byte, error) {
	data, err := in.peek(n)
	if err != nil {
		return nil, err
	}
	if len(data) < n {
		return nil, errCut
	}
	in.skip(n)
	return data[:n:n], nil
}

func (in *input) uint32() (uint32, error) {
	data, err := in.take(4)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint32(data), nil
}

// length reads a vint from 0 to limit.
func (in *input) length(limit int) (int, error) {
	data, err := in.peek(codec.MaxVintSize)
	if err != nil {
		return 0, err
	}
	n, size := codec.Vint(data)
	if size == 0 {
		return 0, errCut
	}
	if n < 0 || n > int64(limit) {
		return 0, damaged("a length of %d, where the limit is %d", n, limit)
	}
	in.skip(size)
	return int(n), nil
}

// takeSized reads a vint and that many bytes.
func (in *input) takeSized(limit int) ([]byte, error) {
	n, err := in.length(limit)
	if err != nil {
		return nil, err
	}
	return in.take(n)
}

// find skips to the first mark that starts before end, if there is one.
func (in *input) find(mark []byte, end int64) (bool, error) {
	for in.offset < end {
		data, err := in.peek(len(mark))
		if err != nil || len(data) < len(mark) {
			return false, err
		}
		if at := bytes.Index(data, mark); at >= 0 {
			in.skip(at)
			return in.offset < end, nil
		}
		in.skip(len(data) - len(mark) + 1)
	}
	return false, nil
}
