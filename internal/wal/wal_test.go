package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// javaLogs has HBase write the same entries with each setting, and returns the
// logs and the entries as describe gives them.
func javaLogs(t testing.TB, entries int, settings ...string) (logs map[string][]byte, want []byte) {
	dir := t.TempDir()
	testcluster.RunJava(t, "testdata/WriteLogs.java", append([]string{dir, strconv.Itoa(entries)}, settings...)...)
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	logs = map[string][]byte{}
	for _, setting := range settings {
		logs[setting] = read(setting)
	}
	return logs, read("want")
}

// describe returns all that a reader yields, and where each entry starts.
func describe(r *Reader) (all []byte, starts []int, _ error) {
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all, starts, nil
		} else if err != nil {
			return all, starts, err
		}
		all = append(append(all, entry.Table...), entry.Region...)
		all = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(all, uint64(entry.Sequence)), uint64(entry.WriteTime))
		all, starts = append(all, entry.Cells...), append(starts, int(r.Offset()))
	}
}

func readerOf(log []byte) *Reader { return NewReader(bytes.NewReader(log), false) }

func TestReadsWhatHBaseWrites(t *testing.T) {
	logs, want := javaLogs(t, 45_000, "plain", "names", "tags", "recovered.edits/1", "none", "gz", "snappy", "lz4", "zstd")
	for setting, log := range logs {
		r := NewReader(bytes.NewReader(log), strings.HasPrefix(setting, "recovered"))
		if got, _, err := describe(r); err != nil || !bytes.Equal(got, want) || r.Torn() != 0 {
			t.Errorf("%s: read %d bytes that are not the %d written; %d torn; %v", setting, len(got), len(want), r.Torn(), err)
		}
	}
	for _, setting := range []string{"plain", "tags", "snappy"} {
		r := readerOf(logs[setting])
		next := func() {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		}
		for range 43_000 { // the dictionaries fill
			next()
		}
		if allocations := testing.AllocsPerRun(1000, next); allocations > 0 {
			t.Errorf("%s: %v allocations for each entry", setting, allocations)
		}
	}
}

func TestEndsAndDamage(t *testing.T) {
	logs, want := javaLogs(t, 12, "plain", "tags", "gz")
	for setting, log := range logs {
		got, starts, err := describe(NewReader(iotest.OneByteReader(bytes.NewReader(log)), false))
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s, a byte at a time: other entries, or %v", setting, err)
		}
		borders := append(slices.Clone(starts), len(log)-len(trailer))
		for size := range len(log) {
			passed, _ := slices.BinarySearch(borders, size+1)
			torn := size
			if passed > 0 {
				torn -= borders[passed-1]
			}
			r := readerOf(log[:size])
			got, read, err := describe(r)
			if err != nil || len(read) != max(passed-1, 0) || !bytes.HasPrefix(want, got) || r.Torn() != int64(torn) {
				t.Fatalf("%s, cut to %d bytes: %d entries, %d bytes torn, %v", setting, size, len(read), r.Torn(), err)
			}
			failing := io.MultiReader(bytes.NewReader(log[:size]), iotest.ErrReader(io.ErrUnexpectedEOF))
			if _, _, err := describe(NewReader(failing, false)); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%s: a read that fails at byte %d gives %v", setting, size, err)
			}
		}
		// With no checksums a changed value goes unseen, but a lost entry must not.
		for at := starts[0]; at < len(log)-len(trailer); at++ {
			changed := bytes.Clone(log)
			changed[at] ^= 0xA5
			_, read, err := describe(readerOf(changed))
			if damage, found := errors.AsType[*DamageError](err); found && !slices.Contains(starts, int(damage.Offset)) && damage.Offset < int64(at) ||
				!found && len(read) != len(starts) {
				t.Fatalf("%s, changed at byte %d: %d of %d entries, %v", setting, at, len(read), len(starts), err)
			}
		}
		// Nor in a log that was never closed.
		open := bytes.Clone(log[:len(log)-len(trailer)])
		copy(open[starts[5]:], "\xFF\xFF\x01\x00")
		if _, _, err := describe(readerOf(open)); err == nil || !strings.Contains(err.Error(), "damaged at byte "+strconv.Itoa(starts[5])) {
			t.Errorf("%s: a false size in an open log gives %v", setting, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for log, want := range map[string]string{
		"SEQ\x06":                          "not a write-ahead log",
		"PWAL\x03\x12\x01k":                "encrypted",
		"PWAL\x07\x2A\x05Other":            `"Other"`,
		"PWAL\x06\x08\x01\x30\x01\x38\x00": "lzo",
		"PWAL\xFF\xFF\xFF\x7F":             "limit",
	} {
		if _, err := readerOf([]byte(log)).Next(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", log, err, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	const key = "\x0A\x01r\x12\x01t\x18\x01\x20\x02\x38\x01"
	const codedKey = "\x0A\x03\xFF\x01r\x12\x03\xFF\x01t\x18\x01\x20\x02\x38\x01"
	const tail = "\x00\x00\x00\x00\x00\x00\x00\x07\x04"
	const codedCell = "\x0F\x01\x04\xFF\x01r\xFF\x01f\xFF\x01q" + tail
	for _, seed := range []string{
		"PWAL\x00\x0C" + key + "\x00\x00\x00\x18\x00\x00\x00\x0F\x00\x00\x00\x01\x00\x01r\x01fq" + tail + "v" + trailer,
		"PWAL\x04\x08\x01\x18\x01\x10" + codedKey + codedCell + "v\xFF\x02\x08x",
		"PWAL\x06\x08\x01\x30\x01\x38\x03\x10" + codedKey + codedCell + "\x0B\x00\x00\x00\x01\x00\x00\x00\x03\x01\x00v\x00\x02\x08x",
	} {
		if _, starts, err := describe(readerOf([]byte(seed))); err != nil || len(starts) != 1 {
			f.Fatalf("the seed %q has %d entries: %v", seed, len(starts), err)
		}
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, log []byte) {
		r := readerOf(log)
		for entry, err := r.Next(); err == nil; entry, err = r.Next() {
			if err := entry.Cells.Check(); err != nil {
				t.Fatal(err)
			}
			for c := range entry.Cells.Cells() {
				_, _ = ParseBulkLoad(c)
			}
		}
		if r.Offset()+r.Torn() > int64(len(log)) {
			t.Fatalf("%d bytes torn at byte %d of %d", r.Torn(), r.Offset(), len(log))
		}
	})
}
