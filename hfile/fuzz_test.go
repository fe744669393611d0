package hfile

import (
	"bytes"
	"errors"
	"testing"

	"github.com/hbmr/hbmr/cell"
)

// withoutChecksums switches off the checksums of a file's blocks, which would
// otherwise stop nearly every mutation, and gives it version 2's shorter trailer.
func withoutChecksums(t fataler, file []byte) []byte {
	blocks, changed := open(t, file).blocks, bytes.Clone(file)
	for offset := int64(0); offset < blocks.end; {
		b, err := blocks.read(offset, 0)
		must(t, err)
		changed[offset+checksumKindAt], offset = noChecksum, b.end()
	}
	return append(changed[:blocks.end+212-versionSize], 3, 0, 0, 2)
}

func FuzzReader(f *testing.F) {
	tagged := newCell(cell.Fields{Row: []byte("s"), Family: []byte("f"), Type: cell.DeleteFamily, Tags: cell.Tags(nil).Append(cell.TagTTL, []byte("ttl"))})
	cells := append(plainCells(3), tagged)
	for i, encoding := range allEncodings {
		options := Options{Encoding: encoding, Bloom: allBlooms[i%len(allBlooms)], BloomPrefixLength: 2, BlockSize: 120, IndexBlockSize: 40 * i}
		f.Add(withoutChecksums(f, write(f, options, cells)))
		f.Add(withoutChecksums(f, write(f, Options{Compression: allCompressions[i]}, cells)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		expectKnown := func(err error) {
			if _, isDamage := errors.AsType[*DamageError](err); err != nil && !isDamage && !errors.Is(err, ErrNotHFile) && !errors.Is(err, errors.ErrUnsupported) {
				t.Fatalf("an error of no known kind: %v", err)
			}
		}
		r, err := openBytes(file)
		if expectKnown(err); err != nil {
			return
		}
		all, scanErr := collect(r.Scan(cell.Range{}))
		expectKnown(scanErr)
		s := r.Scan(cell.Range{Start: []byte("row000001"), Stop: []byte("t")})
		s.Next()
		s.Seek(tagged.Key())
		_, err = collect(s)
		expectKnown(err)
		if bloom, err := r.Bloom(); err == nil {
			_, err = bloom.MayContain([]byte("s"), []byte("q"))
			expectKnown(err)
		}
		if err = r.Check(); err != nil {
			expectKnown(err)
			return
		}
		must(t, scanErr) // a file that passes must scan and seek
		for i, c := range all {
			if i == 0 || !bytes.Equal(c.Row(), all[i-1].Row()) {
				expectCells(t, r.Scan(cell.Range{Start: c.Row()}), all[i:])
			}
		}
	})
}

// FuzzDecoder reaches what our own files lack: sequence ids and compressed tags.
func FuzzDecoder(f *testing.F) {
	for i, encoding := range allEncodings {
		r := open(f, write(f, Options{Encoding: encoding}, plainCells(3)))
		content, err := r.blocks.followContent(r.root[0], []blockKind{plainBlock, encodedBlock}[min(i, 1)])
		must(f, err)
		f.Add(content, uint8(i), true, false, false)
	}
	f.Add([]byte("\x00\x02\x00\x00\x00\x00\x0D\x00\x00\x00\x01r\x00\x00\x00\x00\x00\x00\x00\x00\x01\x04\x08\xFF\x02\x08t\x00\x00\x05"), uint8(1), true, true, true)
	f.Fuzz(func(t *testing.T, content []byte, encoding uint8, tags, compressed, sequence bool) {
		d, err := newDecoder(&Info{Encoding: allEncodings[int(encoding)%len(allEncodings)], HasTags: tags, CompressedTags: compressed, HasSequenceIDs: sequence})
		must(t, err)
		if d.start(content) != nil {
			return
		}
		for d.more() && d.next() == nil {
			if rebuilt := newCell(d.cell.Fields()); !bytes.Equal(rebuilt, d.cell) {
				t.Fatalf("decoded %x, which is not the cell %x", d.cell, rebuilt)
			}
		}
	})
}
