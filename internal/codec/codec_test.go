package codec

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var writable = []Codec{None, Zlib, Gzip, Snappy, LZ4, Zstd, ZstdBlocks}

// sample returns n bytes drawn from an alphabet of the given size.
func sample(n, alphabet int) []byte {
	random, data := rand.New(rand.NewPCG(1, 2)), make([]byte, n)
	for i := range data {
		data[i] = byte(random.IntN(alphabet))
	}
	return data
}

func unhex(t testing.TB, text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestRoundTripAndLimit(t *testing.T) {
	for _, c := range writable {
		for _, size := range []int{0, 1, 100, chunkSize, chunkSize + 1, 3*chunkSize + 7} {
			for _, alphabet := range []int{1, 4, 256} {
				data := sample(size, alphabet)
				packed, err := c.Compress([]byte("head"), data)
				if err != nil {
					t.Fatal(err)
				}
				got, err := c.Decompress(bytes.Clone(packed[:4]), packed[4:], size)
				if err != nil || string(got) != "head"+string(data) {
					t.Fatalf("%s, %d bytes: got %d bytes, %v", c, size, len(got), err)
				}
				if _, err := c.Decompress(nil, packed[4:], size-1); size > 0 && err == nil {
					t.Errorf("%s: %d bytes passed a lower limit", c, size)
				}
			}
		}
	}
}

func TestCutOrPaddedStreamsFail(t *testing.T) {
	for _, c := range writable[1:] {
		packed, _ := c.Compress(nil, sample(500, 4))
		for n := range packed {
			if _, err := c.Decompress(nil, packed[:n], 500); err == nil {
				t.Errorf("%s: accepted %d of %d bytes", c, n, len(packed))
			}
		}
		if _, err := c.Decompress(nil, append(packed, 1), 500); err == nil {
			t.Errorf("%s: accepted a trailing byte", c)
		}
	}
}

func TestBlockFraming(t *testing.T) {
	const twoChunks, oneChunk, end = "00000002 00000003 010061 00000003 010062", "00000001 00000003 010063", "00000000"
	if got, err := Snappy.Decompress(nil, unhex(t, twoChunks+oneChunk+end), 3); err != nil || string(got) != "abc" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Snappy.Decompress(nil, unhex(t, twoChunks+end+oneChunk), 3); err == nil {
		t.Error("a group after the end was dropped quietly")
	}
	framed, _ := ZstdBlocks.Compress(nil, []byte("abc"))
	if got, err := Zstd.Decompress(nil, framed, 3); err != nil || string(got) != "abc" {
		t.Errorf("zstd in block framing: got %q, %v", got, err)
	}
}

func TestParse(t *testing.T) {
	for c := Zlib; c <= Bzip2; c++ {
		for _, text := range []string{strings.ToUpper(c.String()), c.Class()} {
			if got, err := Parse(text); got != c || err != nil {
				t.Errorf("Parse(%q) = %s, %v", text, got, err)
			}
		}
	}
	for _, text := range []string{"", "com.hadoop.compression.lzo.LzoCodec"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) succeeded", text)
		}
	}
	if _, err := Bzip2.Compress(nil, nil); err == nil {
		t.Error("bzip2 claims to compress")
	}
}

func TestVint(t *testing.T) {
	for n, want := range map[int64]string{
		0: "00", 127: "7f", -112: "90", 128: "8f80", 256: "8e0100", -113: "8770", -257: "860100",
		math.MaxInt64: "887fffffffffffffff", math.MinInt64: "807fffffffffffffff",
	} {
		if got := hex.EncodeToString(AppendVint(nil, n)); got != want {
			t.Errorf("%d is written as %s, want %s", n, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "n")
		encoded := AppendVint(nil, n)
		if got, size := Vint(append(encoded, 1)); got != n || size != len(encoded) {
			t.Fatalf("read %d in %d bytes", got, size)
		}
		if _, size := Vint(encoded[:len(encoded)-1]); size != 0 {
			t.Fatal("read a cut vint")
		}
	})
}

func TestSnappyAllocatesNothing(t *testing.T) {
	data := sample(64<<10, 4)
	var packed, plain []byte
	if n := testing.AllocsPerRun(10, func() {
		packed, _ = Snappy.Compress(packed[:0], data)
		plain, _ = Snappy.Decompress(plain[:0], packed, len(data))
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzDecompress(f *testing.F) {
	for _, c := range writable {
		packed, _ := c.Compress(nil, sample(300, 4))
		f.Add(uint8(c), packed)
	}
	f.Fuzz(func(t *testing.T, c uint8, data []byte) {
		const limit = 1 << 16
		if got, _ := Codec(int(c)%len(spellings)).Decompress(nil, data, limit); len(got) > limit {
			t.Fatalf("%d bytes passed the limit", len(got))
		}
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	data := sample(64<<10, 4)
	for _, c := range writable {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			var packed, plain []byte
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				packed, _ = c.Compress(packed[:0], data)
				plain, _ = c.Decompress(plain[:0], packed, len(data))
			}
		})
	}
}
