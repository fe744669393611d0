package dictionary

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestDecoderMatchesAListInOrderOfUse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.IntRange(1, 5).Draw(t, "capacity")
		d := NewDecoder(capacity)
		var slots [][]byte
		var oldestFirst []int
		for range 60 {
			if rapid.IntRange(0, 20).Draw(t, "reset") == 20 {
				d.Reset()
				slots, oldestFirst = nil, nil
			}
			want := rapid.SliceOfN(rapid.ByteRange(0, 2), 0, 2).Draw(t, "entry")
			coded := append([]byte{0xFF, byte(len(want))}, want...)
			used := slices.IndexFunc(slots, func(s []byte) bool { return bytes.Equal(s, want) })
			switch {
			case used >= 0:
				coded = []byte{0, byte(used)}
			case len(want) == 0:
			case len(slots) < capacity:
				used, slots = len(slots), append(slots, want)
			default:
				used = oldestFirst[0]
				slots[used] = want
			}
			if used >= 0 {
				oldestFirst = append(slices.DeleteFunc(oldestFirst, func(i int) bool { return i == used }), used)
			}
			got, rest, err := d.Decode(append(coded, "rest"...))
			if err != nil || !bytes.Equal(got, want) || string(rest) != "rest" {
				t.Fatalf("Decode(%x) = %x, %q, %v; want %x", coded, got, rest, err, want)
			}
		}
	})
}

func TestBadEntries(t *testing.T) {
	for _, coded := range []string{"", "\xFF", "\x00", "\x00\x00", "\xFF\x02a", "\xFF\x80", "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01"} {
		if entry, _, err := NewDecoder(2).Decode([]byte(coded)); err == nil {
			t.Errorf("Decode(%q) = %q", coded, entry)
		}
	}
}
