package source

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// chunkCheck judges the piece of a file that starts at offset, a multiple of
// manifest.ChunkSize, and is that long or ends the file.
type chunkCheck func(offset int64, chunk []byte) error

// checkedStream reads a file in sequence, and passes on no byte before its
// chunk has been checked.
type checkedStream struct {
	file  *storage.File
	check chunkCheck // nil if nothing vouches for the file
	chunk []byte

	stream io.ReadCloser
	offset int64 // of the next byte to pass on
	unread []byte
	err    error
}

// from moves the stream, and returns it.
func (s *checkedStream) from(offset int64) io.Reader {
	s.close()
	s.offset, s.unread = offset, nil
	if s.check != nil {
		offset -= offset % manifest.ChunkSize
	}
	s.stream = s.file.Stream(offset, s.file.Size())
	return s
}

func (s *checkedStream) Read(b []byte) (n int, err error) {
	if s.check == nil {
		n, err = s.stream.Read(b)
	} else if err = s.fill(); err == nil {
		n = copy(b, s.unread)
		s.unread = s.unread[n:]
	}
	s.offset += int64(n)
	return n, err
}

func (s *checkedStream) fill() error {
	if len(s.unread) > 0 || s.err != nil {
		return s.err
	}
	if s.offset >= s.file.Size() {
		return io.EOF
	}
	start := s.offset - s.offset%manifest.ChunkSize
	chunk := s.chunk[:min(manifest.ChunkSize, s.file.Size()-start)]
	if _, s.err = io.ReadFull(s.stream, chunk); s.err == nil {
		s.err = s.check(start, chunk)
	}
	s.unread = chunk[s.offset-start:]
	return s.err
}

func (s *checkedStream) close() {
	if s.stream != nil {
		s.stream.Close()
	}
}

func checksumError(start int64, size int, record string) error {
	return fmt.Errorf("the file is damaged: bytes %d to %d do not match their checksum; %s", start, start+int64(size), changedAdvice(record))
}

func (f *exportFile) checkListed(offset int64, chunk []byte) error {
	if !f.listed.Matches(offset, chunk) {
		return checksumError(offset, len(chunk), manifest.Name)
	}
	return nil
}

// Hadoop's checksum file is "crc", a zero, the int32 size of a piece, and then
// the CRC-32 of each piece.
const hadoopSumsMagic, hadoopSumsHeaderSize = "crc\x00", 8

func hadoopSumsName(name string) string { return "." + name + ".crc" }

// hadoopCheck returns the check by Hadoop's checksum file for a file of size
// bytes. It returns nil if the pieces do not fit into chunks, or if it is no
// such file, which Hadoop too ignores.
func hadoopCheck(sums *storage.File, name string, size int64) (chunkCheck, error) {
	if sums.Size() < hadoopSumsHeaderSize {
		return nil, nil
	}
	var header [hadoopSumsHeaderSize]byte
	if _, err := sums.ReadAt(header[:], 0); err != nil {
		return nil, err
	}
	piece := int64(binary.BigEndian.Uint32(header[len(hadoopSumsMagic):]))
	if string(header[:len(hadoopSumsMagic)]) != hadoopSumsMagic || piece == 0 || manifest.ChunkSize%piece != 0 {
		return nil, nil
	}
	sumsSize := func(size int64) int64 { return (size + piece - 1) / piece * crc32.Size }
	if sums.Size() != hadoopSumsHeaderSize+sumsSize(size) {
		return nil, fmt.Errorf("the file is cut short or has grown: its %d bytes do not fit its checksums; %s", size, changedAdvice(name))
	}
	return func(offset int64, chunk []byte) error {
		want := make([]byte, sumsSize(int64(len(chunk))))
		if _, err := sums.ReadAt(want, hadoopSumsHeaderSize+sumsSize(offset)); err != nil {
			return err
		}
		for ; len(chunk) > 0; want = want[crc32.Size:] {
			n := min(int(piece), len(chunk))
			if crc32.ChecksumIEEE(chunk[:n]) != binary.BigEndian.Uint32(want) {
				return checksumError(offset, n, name)
			}
			offset, chunk = offset+int64(n), chunk[n:]
		}
		return nil
	}, nil
}

// withStream opens a file for use, under whatever checksums it has.
func (e *Export) withStream(ctx context.Context, f *exportFile, use func(*checkedStream) error) (err error) {
	s := &checkedStream{}
	if s.file, err = openFile(ctx, e.options.Resolver, mapreduce.FileRange{URL: f.Path.String(), FileSize: f.Size}); err != nil {
		return err
	}
	defer s.file.Close()
	defer s.close()
	if f.listed != nil {
		s.check = f.checkListed
	} else if f.hadoopSums != nil {
		sums, err := f.hadoopSums.Path.Open(ctx)
		if err != nil {
			return err
		}
		defer sums.Close()
		if s.check, err = hadoopCheck(sums, f.hadoopSums.Path.Base(), f.Size); err != nil {
			return err
		}
	}
	if s.check != nil {
		chunk := e.chunks.Get().(*[manifest.ChunkSize]byte)
		defer e.chunks.Put(chunk)
		s.chunk = chunk[:]
	}
	return use(s)
}

// fileShare is what one range of a file held.
type fileShare struct{ end, rows, cells int64 }

// checkCounts notes a range's share. Once all of the file has been read, it
// compares the sum with the manifest.
func (f *exportFile) checkCounts(start int64, share fileShare) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shares == nil {
		f.shares = map[int64]fileShare{}
	}
	f.shares[start] = share
	var sum fileShare
	for sum.end < f.Size {
		next, found := f.shares[sum.end]
		if !found {
			return nil
		}
		sum = fileShare{next.end, sum.rows + next.rows, sum.cells + next.cells}
	}
	if sum.rows != f.listed.Rows || sum.cells != f.listed.Cells {
		return fmt.Errorf("the file holds %d rows and %d cells, but the manifest says %d and %d; fetch another copy of the export",
			sum.rows, sum.cells, f.listed.Rows, f.listed.Cells)
	}
	return nil
}
