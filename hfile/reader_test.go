package hfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// countingFile counts reads, and fails the one numbered failAt.
type countingFile struct {
	io.ReaderAt
	reads, bytes, failAt int
}

func (f *countingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.bytes += len(p)
	if f.reads++; f.reads == f.failAt {
		return 0, errInjected
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestReadsAreFewAndNoLargerThanNeeded(t *testing.T) {
	cells := plainCells(60_000)
	data := write(t, Options{Bloom: RowBloom}, cells)
	file := &countingFile{ReaderAt: bytes.NewReader(data)}
	expect := func(what string, reads, size int) {
		t.Helper()
		if file.reads > reads || file.bytes > size {
			t.Errorf("%s took %d reads and %d bytes, want at most %d and %d", what, file.reads, file.bytes, reads, size)
		}
		file.reads, file.bytes = 0, 0
	}
	r, err := Open(file, int64(len(data)))
	must(t, err)
	expect("Open", 1, firstReadSize)
	expectCells(t, r.Scan(cell.Range{}), cells)
	expect("a whole scan", len(data)/DefaultReadAhead+1, len(data))
	expectCells(t, r.Scan(cell.RowRange(cells[5000].Row())), cells[5000:5002])
	expect("a scan of one row", 1, 2*defaultBlockSize)
	expectCells(t, r.Scan(cell.PrefixRange([]byte("s"))), nil)
	expect("a scan past the end", 0, 0)

	s := r.Scan(cell.Range{})
	s.Seek(cells[5000].Key())
	s.Seek(cells[5010].Key())
	expect("two seeks in one block", 1, 2*defaultBlockSize)
	expectCells(t, s, cells[5010:])
	expect("a scan after a seek", 8, len(data))
}

func TestEveryReadErrorIsReported(t *testing.T) {
	cells := plainCells(40)
	data := write(t, Options{BlockSize: 100, IndexBlockSize: 1, Bloom: RowBloom}, cells)
	use := func(file io.ReaderAt) error {
		r, err := Open(file, int64(len(data)))
		if err != nil {
			return err
		}
		s := r.Scan(cell.Range{Start: cells[10].Row(), Stop: cells[50].Row()})
		s.ReadAhead = 0
		_, err = collect(s)
		s.Seek(cells[20].Key())
		return errors.Join(err, s.Err(), r.Check())
	}
	for failAt := 1; ; failAt++ {
		file := &countingFile{ReaderAt: bytes.NewReader(data), failAt: failAt}
		if err := use(file); file.reads < failAt {
			must(t, err)
			return
		} else if !errors.Is(err, errInjected) {
			t.Fatalf("read %d failed, and the error is %v", failAt, err)
		}
	}
}

func TestNoFlippedBitChangesAScanOrEscapesCheck(t *testing.T) {
	cells := plainCells(6)
	file := write(t, Options{Encoding: FastDiff, Bloom: RowBloom, BlockSize: 100, IndexBlockSize: 80}, cells)
	trailerAt := len(file) - trailerSize
	for at := range trailerAt + 128 {
		for bit := range 8 {
			file[at] ^= 1 << bit
			r, err := openBytes(file)
			if err == nil {
				if got, err := collect(r.Scan(cell.Range{})); err == nil {
					expectSame(t, got, cells)
				}
				err = r.Check()
			}
			found, isDamage := errors.AsType[*DamageError](err)
			// The root sets the checksum type, so a change to its own shows in the next block.
			isRootsType := bytes.HasPrefix(file[max(0, at-checksumKindAt):], []byte(rootBlock))
			if at < trailerAt && (!isDamage || found.Offset > int64(at) && !isRootsType) {
				t.Fatalf("with bit %d of byte %d flipped, the error is %v", bit, at, err)
			}
			file[at] ^= 1 << bit
		}
	}
}

func TestCutFilesAreDamagedAndOthersAreNotHFiles(t *testing.T) {
	file := write(t, Options{}, plainCells(3))
	for size := magicSize; size < len(file); size++ {
		_, err := openBytes(file[:size])
		if _, isDamage := errors.AsType[*DamageError](err); !isDamage {
			t.Fatalf("cut to %d bytes, the error is %v", size, err)
		}
	}
	_, err := Open(bytes.NewReader(file[:100]), int64(len(file)))
	expectError(t, err, "offset 100: the file ends before its stated size")
	for _, other := range [][]byte{nil, []byte("a,b\n"), make([]byte, 100_000), bytes.Repeat([]byte{3, 0, 0, 3}, 2000)} {
		if _, err := openBytes(other); !errors.Is(err, ErrNotHFile) {
			t.Errorf("for %.8q, the error is %v", other, err)
		}
	}
}

// withTrailer returns a copy of a file with a changed trailer.
func withTrailer(t *testing.T, file []byte, change func(*trailer)) []byte {
	tr := open(t, file).trailer
	change(&tr)
	return slices.Concat(file[:tr.offset], tr.encode())
}

// withFileInfo returns a copy of a file with a changed entry in its file info.
func withFileInfo(t *testing.T, file []byte, name string, value []byte) []byte {
	r := open(t, file)
	old, err := r.blocks.read(r.trailer.fileInfoOffset, 0)
	must(t, err)
	r.info.FileInfo[name] = value
	var changed bytes.Buffer
	w := blockWriter{out: &changed, previous: map[blockKind]int64{}}
	w.write(fileInfoBlock, encodeEntries(r.info.FileInfo))
	return slices.Concat(file[:old.offset], changed.Bytes(), file[old.end():])
}

func expectUnsupported(t *testing.T, err error, feature string) {
	t.Helper()
	if expectError(t, err, feature+" is not supported"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("%v is not errors.ErrUnsupported", err)
	}
}

func TestUnreadableFilesAreRefusedByNameAndDescribed(t *testing.T) {
	file := write(t, Options{}, plainCells(3))
	encrypted := slices.Clone(file)
	length := &encrypted[len(file)-trailerSize+magicSize]
	copy(encrypted[len(file)-trailerSize+magicSize+1+int(*length):], codec.AppendBytesField(nil, encryptionKeyField, []byte("key")))
	*length += 5
	for feature, changed := range map[string][]byte{
		"encryption":                         encrypted,
		`compression "LZO"`:                  withTrailer(t, file, func(tr *trailer) { tr.compression = 0 }),
		`compression "number 99"`:            withTrailer(t, file, func(tr *trailer) { tr.compression = 99 }),
		`index block encoding "PREFIX_TREE"`: withFileInfo(t, file, indexEncodingName, []byte("PREFIX_TREE")),
	} {
		_, err := openBytes(changed)
		expectUnsupported(t, err, feature)
		info, err := Describe(bytes.NewReader(changed), int64(len(changed)))
		if expectUnsupported(t, err, feature); info.Cells != 6 || info.Encrypted != (feature == "encryption") {
			t.Errorf("with %s, Info is %+v", feature, info)
		}
	}

	_, err := openBytes(slices.Concat(file[:len(file)-1], []byte{4}))
	expectUnsupported(t, err, "HFile version 4.3")

	r := open(t, withFileInfo(t, file, encodingName, []byte("PREFIX_TREE")))
	_, err = collect(r.Scan(cell.Range{}))
	expectUnsupported(t, err, `encoding "PREFIX_TREE"`)
	expectUnsupported(t, r.Check(), `encoding "PREFIX_TREE"`)
}

func TestAForeignOrderIsScannedButNotSought(t *testing.T) {
	const meta = "org.apache.hadoop.hbase.KeyValue$MetaComparator"
	cells, feature := plainCells(3), fmt.Sprintf("key order %q", meta)
	r := open(t, withTrailer(t, write(t, Options{Bloom: RowBloom}, cells), func(tr *trailer) { tr.comparator = meta }))
	s := r.Scan(cell.Range{})
	expectCells(t, s, cells)
	s.Seek(cells[1].Key())
	expectUnsupported(t, s.Err(), feature)
	expectUnsupported(t, r.Scan(cell.Range{Stop: []byte("a")}).Err(), feature)
	_, err := r.Bloom()
	expectUnsupported(t, err, feature)
	expectUnsupported(t, r.Check(), feature)
}

// The files hold plainCells(100) with the sequence ids 0, 100, 200 and so on. They
// are from HBase 1.7.2's StoreFile.Writer, with hfile.format.version set to 2.
func TestVersion2(t *testing.T) {
	for _, encoding := range []Encoding{NoEncoding, FastDiff} {
		file, err := os.ReadFile("testdata/v2-" + string(encoding) + ".hfile")
		must(t, err)
		r := open(t, file)
		if info := r.Info(); info.MajorVersion != 2 || info.Encoding != encoding || info.MinTimestamp != 7 || info.MaxTimestamp != 1099 {
			t.Errorf("Info is %+v", info)
		}
		must(t, r.Check())
		s := r.Scan(cell.Range{})
		for i, want := range plainCells(100) {
			if !s.Next() || !bytes.Equal(s.Cell(), want) || s.SequenceID() != int64(100*i) {
				t.Fatalf("cell %d is %x with the sequence id %d: %v", i, s.Cell(), s.SequenceID(), s.Err())
			}
		}
	}
}

func TestTimeRangeAsProtobuf(t *testing.T) {
	value := codec.AppendVarintField(codec.AppendVarintField([]byte("PBUF"), 1, 7), 2, 1002)
	info := open(t, withFileInfo(t, write(t, Options{}, plainCells(3)), "TIMERANGE", value)).Info()
	if info.MinTimestamp != 7 || info.MaxTimestamp != 1002 {
		t.Errorf("the time range is %d to %d", info.MinTimestamp, info.MaxTimestamp)
	}
}

func TestCheckFindsFaultsBehindGoodChecksums(t *testing.T) {
	marker := newCell(cell.Fields{Row: []byte("row999"), Family: []byte("f"), Timestamp: 9, Type: cell.DeleteFamily})
	cells, options := append(plainCells(20), marker), Options{Bloom: RowBloom, BlockSize: 200}
	good := write(t, options, cells)
	altered := func(alter func(*Writer)) []byte { return writeAltered(t, options, cells, alter) }
	replaced := func(old, text string) []byte {
		return altered(func(w *Writer) {
			must(t, w.Append(put("x", "q", 9, "")))
			must(t, w.Append(put("y", "q", 9, "")))
			copy(w.encoder.out[bytes.LastIndex(w.encoder.out, []byte(old)):], text)
		})
	}
	for problem, file := range map[string][]byte{
		"sorts before it":                     replaced("y\x01f", "a"),
		"not of the first cell's family":      replaced("y\x01f", "y\x01g"),
		"lacks the cell row000000":            altered(func(w *Writer) { clear(w.bloom.bits[:]) }),
		"lacks the cell row000004":            altered(func(w *Writer) { w.bloom.lastKey = []byte("row000003") }),
		"lacks the cell row999":               altered(func(w *Writer) { clear(w.deleteBloom.bits[:]) }),
		"outside the file's time range":       altered(func(w *Writer) { w.maxTimestamp-- }),
		"counts 42 cells":                     altered(func(w *Writer) { w.cells++ }),
		"counts 0 family markers":             altered(func(w *Writer) { w.familyMarkers = 0 }),
		"gives the last key as":               altered(func(w *Writer) { w.encoder.timestamp++ }),
		"index key z/":                        altered(func(w *Writer) { w.index.pending[2].Key = FirstKeyOf([]byte("z")) }),
		"index key a/":                        altered(func(w *Writer) { w.index.pending[2].Key = FirstKeyOf([]byte("a")) }),
		"index key row/":                      altered(func(w *Writer) { w.index.pending[0].Key = FirstKeyOf([]byte("row")) }),
		"not the next data block":             altered(func(w *Writer) { w.index.pending = slices.Delete(w.index.pending, 2, 3) }),
		"misplaces the first or last":         withTrailer(t, good, func(tr *trailer) { tr.lastDataOffset = 0 }),
		"has the encoding 3 in a file of enc": withFileInfo(t, write(t, Options{Encoding: Diff}, cells), encodingName, []byte(FastDiff)),
	} {
		err := open(t, file).Check()
		if _, isDamage := errors.AsType[*DamageError](err); !isDamage {
			t.Errorf("for %q, the error is %v", problem, err)
		}
		expectError(t, err, problem)
	}
}
