package codec

import (
	"bytes"
	"compress/bzip2"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

// hadoopBzip2 returns what testdata/Bzip2.java wrote, and its content.
func hadoopBzip2(t testing.TB) (packed, plain []byte) {
	packed, err := os.ReadFile("testdata/hadoop.bz2")
	if err != nil {
		t.Fatal(err)
	}
	plain = append(bytes.Repeat([]byte("abc"), 200_000), make([]byte, 1000)...)
	for i := range 1000 {
		plain = append(plain, byte(i*i/7))
	}
	return packed, plain
}

func TestBzip2ReadsRandomizedBlocks(t *testing.T) {
	packed, plain := hadoopBzip2(t)
	if _, err := io.ReadAll(bzip2.NewReader(bytes.NewReader(packed))); err == nil || !strings.Contains(err.Error(), "randomized") {
		t.Fatalf("the standard library says %v, so the file is not randomized or our decoder is not needed", err)
	}
	got, err := Bzip2.Decompress(nil, slices.Concat(packed, packed), 2*len(plain))
	if err != nil || !bytes.Equal(got, slices.Concat(plain, plain)) {
		t.Fatalf("got %d bytes: %v", len(got), err)
	}
	for at := 0; at < len(packed); at += 97 {
		if _, err := Bzip2.Decompress(nil, packed[:at], len(plain)); err == nil {
			t.Errorf("accepted %d of %d bytes", at, len(packed))
		}
		packed[at] ^= 0x10
		if got, err := Bzip2.Decompress(nil, packed, len(plain)); err == nil && !bytes.Equal(got, plain) {
			t.Errorf("damage at byte %d went unnoticed", at)
		}
		packed[at] ^= 0x10
	}
}

func FuzzBzip2AgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(unhex(f, "425a6839314159265359562e8c1d00000459800200400410001264c010200021a689a36a7a10340d046a7fcc1d96831e2416f45dc914e1424158ba3074"))
	f.Fuzz(func(t *testing.T, packed []byte) {
		const limit = 1 << 20
		got, err := Bzip2.Decompress(nil, packed, limit)
		want, wantErr := io.ReadAll(io.LimitReader(bzip2.NewReader(bytes.NewReader(packed)), limit))
		if err == nil && wantErr == nil && !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
