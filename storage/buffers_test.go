package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestWriteBehindKeepsBytesAndBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		half, halves := rapid.IntRange(1, 20).Draw(t, "half"), rapid.IntRange(0, 4).Draw(t, "halves")
		var sent [][]byte
		w := writeBehind{memory: 2 * half}
		w.pieceSize = func(number int) int {
			if number < halves {
				return half
			}
			return 2 * half
		}
		w.send = func(number int, piece []byte) error {
			if number != len(sent) {
				return errors.New("out of order")
			}
			sent = append(sent, bytes.Clone(piece))
			return nil
		}
		writes := rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 0, 100)).Draw(t, "writes")
		for _, b := range writes {
			if n, err := w.Write(b); n != len(b) || err != nil || len(w.filling)+len(w.spare) > w.memory {
				t.Fatalf("wrote %d of %d bytes and holds %d: %v", n, len(b), len(w.filling)+len(w.spare), err)
			}
		}
		if err := w.flush(); err != nil || !bytes.Equal(bytes.Join(sent, nil), bytes.Join(writes, nil)) {
			t.Fatalf("sent %v: %v", sent, err)
		}
		for number, piece := range sent {
			if number < len(sent)-1 && len(piece) != w.pieceSize(number) || len(piece) == 0 {
				t.Fatalf("piece %d has %d bytes", number, len(piece))
			}
		}
	})
}

func TestS3WriterIsSmallAndItsFilesLarge(t *testing.T) {
	var total int64
	for number := range s3MaxParts {
		total += int64(s3PartSize(number))
	}
	if total>>30 != 148 {
		t.Errorf("all parts hold %d GiB", total>>30)
	}
	w := writeBehind{memory: s3WriterMemory, pieceSize: s3PartSize, send: func(int, []byte) error { return nil }}
	piece := make([]byte, 1<<20)
	for i := range 80 {
		if must(w.Write(piece))(t); cap(w.filling)+cap(w.spare) > s3WriterMemory {
			t.Fatalf("at part %d the buffers take %d bytes", w.sent, cap(w.filling)+cap(w.spare))
		}
		if i == 20 {
			w.sent = s3HalfParts - 2
		}
	}
	if allocations := testing.AllocsPerRun(100, func() { _, _ = w.Write(piece[:100]) }); allocations > 0 {
		t.Errorf("a small write allocates %v times", allocations)
	}
}

func TestReadAheadSurvivesBrokenConnections(t *testing.T) {
	data := noise(3 << 20)
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.Int64Range(0, int64(len(data))-1).Draw(t, "start")
		end := rapid.Int64Range(start+1, int64(len(data))).Draw(t, "end")
		lasts := rapid.Int64Range(10_000, 4<<20).Draw(t, "bytes per connection")
		r := newReadAhead(t.Context(), func(_ context.Context, from, to int64) (io.ReadCloser, error) {
			broken := iotest.ErrReader(networkError("read", errors.New("reset")))
			return io.NopCloser(io.MultiReader(bytes.NewReader(data[from:min(to, from+lasts)]), broken)), nil
		}, start, end)
		defer r.Close()
		if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data[start:end]) {
			t.Fatalf("read %d bytes: %v", len(got), err)
		}
	})
}
