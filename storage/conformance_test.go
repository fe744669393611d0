package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/conf"
)

// severalParts is more than two parts on S3.
const severalParts = s3WriterMemory + 12345

// conform checks the promises that every store keeps, under the folder url.
func conform(t *testing.T, config *conf.Config, url string) {
	resolver := NewResolver(config)
	t.Cleanup(func() { check(t, resolver.Close()) })
	root := must(resolver.Resolve(url))(t)
	for name, test := range map[string]func(*testing.T, Path){
		"sizes": testSizes, "ranges": testRanges, "list": testList, "glob": testGlob, "missing": testMissing,
		"unseen": testUnseenUntilCommit, "abort": testAbort, "overwrite": testNeverOverwrites, "race": testOneWriterWins,
		"changed": testChangedFile, "cancel": testCancel, "remove": testRemove, "rename": testRename, "modes": testModes,
		"names": func(t *testing.T, dir Path) { testNames(t, resolver, dir) },
	} {
		t.Run(name, func(t *testing.T) { test(t, root.Join(name)) })
	}
}

func isS3(p Path) bool { return strings.HasPrefix(p.Scheme(), "s3") }

func testSizes(t *testing.T, dir Path) {
	for _, size := range []int{0, 1, 511, 512, 64<<10 + 1, 1 << 20, 2<<20 + 1, s3WriterMemory / 2, severalParts} {
		data, p := noise(size), dir.Join("a", "b", fmt.Sprint(size))
		w := must(p.Create(t.Context(), 0o666))(t)
		for piece := range slices.Chunk(data, 1+size/7) {
			must(w.Write(piece))(t)
		}
		check(t, w.Commit())
		w.Abort()
		if info := must(p.Stat(t.Context()))(t); info.Size != int64(size) || !info.Mode.IsRegular() || info.Path != p {
			t.Errorf("a file of %d bytes is %+v", size, info)
		}
		wantContent(t, p, data)
	}
}

func testRanges(t *testing.T, dir Path) {
	data := noise(3<<20 + 77)
	size := int64(len(data))
	file := must(put(t, dir.Join("f"), data).Open(t.Context()))(t)
	defer file.Close()
	compare := func(start, length int64) error {
		want := data[min(start, size):min(start+length, size)]
		got := make([]byte, length)
		n, err := file.ReadAt(got, start)
		if short := int64(len(want)) < length; !bytes.Equal(got[:n], want) || short != errors.Is(err, io.EOF) || !short && err != nil {
			return errors.Join(fmt.Errorf("ReadAt of %d bytes at %d gave %d", length, start, n), err)
		}
		stream := file.Stream(start, start+length)
		if got, err = io.ReadAll(stream); err != nil || !bytes.Equal(got, want) {
			return errors.Join(fmt.Errorf("Stream of %d bytes at %d gave %d", length, start, len(got)), err)
		}
		return stream.Close()
	}
	for _, start := range []int64{0, 1, 2, 511, 512, 1<<20 - 1, 1 << 20, size - 100, size - 1, size, size + 1} {
		for _, length := range []int64{0, 1, 2, 600} {
			check(t, compare(start, length))
		}
	}
	// From a later block back to the first, a little further into it.
	check(t, compare(2<<20+1000, 10))
	check(t, compare(2000, 10))
	check(t, compare(1<<20-100, 10))
	check(t, compare(1<<20+100, 10))
	var group errgroup.Group
	for seed := range uint64(4) {
		group.Go(func() (err error) {
			random := rand.New(rand.NewPCG(seed, 0))
			for i := 0; i < 10 && err == nil; i++ {
				err = compare(random.Int64N(size), random.Int64N(1<<(2*i+4)))
			}
			return err
		})
	}
	check(t, group.Wait())

	abandoned := file.Stream(0, size)
	must(abandoned.Read(make([]byte, 10)))(t)
	check(t, abandoned.Close())
	check(t, compare(5, 5000))
}

func testNames(t *testing.T, resolver *Resolver, dir Path) {
	names := []string{"100%", "a b", "a#b", "a%20b", "a+b=c&d", "a,b", "a?b", "axb", "x1", "x[1]", "{y}", "ø"}
	for _, name := range names {
		p := put(t, dir.Join(name), []byte(name))
		if again := must(resolver.Resolve(p.String()))(t); again != p || p.Base() != name || p.Dir() != dir {
			t.Errorf("%s resolves to %s", p, again)
		}
	}
	wantNames(t, dir, must(dir.List(t.Context()))(t), names...)
	for _, name := range names {
		wantContent(t, dir.Join(name), []byte(name))
		wantNames(t, dir, must(dir.Join(name).Glob(t.Context()))(t), name)
	}
}

func testList(t *testing.T, dir Path) {
	for _, name := range []string{"b", "a/deep/x", "_SUCCESS", "a-1", "../list2/x"} {
		put(t, dir.Join(name), []byte(name))
	}
	infos := must(dir.List(t.Context()))(t)
	wantNames(t, dir, infos, "_SUCCESS", "a/", "a-1", "b")
	if infos[0].Size != 8 || !must(dir.Join("a").Stat(t.Context()))(t).IsDir() {
		t.Errorf("the listing is %+v", infos)
	}
	_, err := dir.Join("b").List(t.Context())
	wantError(t, err, errNotFolder, dir.Join("b").String())
	_, err = dir.Open(t.Context())
	wantError(t, err, errIsFolder, dir.String())
}

func testGlob(t *testing.T, dir Path) {
	for _, name := range []string{"a/1.csv", "a/2.csv", "a/-.tsv", "b/1.csv", "c[1]/x.csv", "c1/y.csv", "file"} {
		put(t, dir.Join(name), nil)
	}
	for pattern, want := range map[string][]string{
		"*":                  {"a/", "b/", "c1/", "c[1]/", "file"},
		"*/1.csv":            {"a/1.csv", "b/1.csv"},
		"?/*.{csv,tsv}":      {"a/-.tsv", "a/1.csv", "a/2.csv", "b/1.csv"},
		"{b/1,a/{2,2}}.csv":  {"a/2.csv", "b/1.csv"},
		"a/[!1].*":           {"a/-.tsv", "a/2.csv"},
		"a/[^1-2].*":         {"a/-.tsv"},
		"a/[1-].*":           {"a/-.tsv", "a/1.csv"},
		"c[1]/*":             {"c[1]/x.csv"},
		`c\[1\]/*`:           {"c[1]/x.csv"},
		"c[12]/*":            {"c1/y.csv"},
		"{file,none}/{*,x}":  nil,
		"none":               nil,
		"{a,none}":           {"a/"},
		"a/{,1}{.csv,2.csv}": {"a/1.csv", "a/2.csv"},
	} {
		t.Log(pattern)
		wantNames(t, dir, must(dir.Join(pattern).Glob(t.Context()))(t), want...)
	}
	for _, pattern := range []string{"a[", "{a", strings.Repeat("{a,b}", 40)} {
		_, err := dir.Join(pattern).Glob(t.Context())
		wantError(t, err, nil, dir.Join(pattern).String())
	}
}

func testMissing(t *testing.T, dir Path) {
	p := dir.Join("none")
	_, err := p.Stat(t.Context())
	wantError(t, err, fs.ErrNotExist, p.String())
	_, err = p.List(t.Context())
	wantError(t, err, fs.ErrNotExist, p.String())
	_, err = p.Open(t.Context())
	wantError(t, err, fs.ErrNotExist, p.String())
	check(t, p.Remove(t.Context()))
	check(t, p.RemoveAll(t.Context()))
}

func testUnseenUntilCommit(t *testing.T, dir Path) {
	put(t, dir.Join("other"), nil)
	w := must(dir.Join("f").Create(t.Context(), 0o666))(t)
	must(w.Write(noise(severalParts)))(t)
	visible := slices.DeleteFunc(must(dir.List(t.Context()))(t), func(i Info) bool { return i.Path.Base()[0] == '.' })
	wantNames(t, dir, visible, "other")
	check(t, w.Commit())
	wantNames(t, dir, must(dir.List(t.Context()))(t), "f", "other")
}

func testAbort(t *testing.T, dir Path) {
	put(t, dir.Join("other"), nil)
	for _, size := range []int{0, 10, severalParts} {
		w := must(dir.Join("f").Create(t.Context(), 0o666))(t)
		must(w.Write(noise(size)))(t)
		w.Abort()
		wantError(t, w.Commit(), fs.ErrClosed)
		wantNames(t, dir, must(dir.List(t.Context()))(t), "other")
	}
}

func testNeverOverwrites(t *testing.T, dir Path) {
	p := put(t, dir.Join("f"), []byte("first"))
	wantError(t, p.WriteFile(t.Context(), []byte("second"), 0o666), fs.ErrExist, p.String())
	wantError(t, dir.WriteFile(t.Context(), nil, 0o666), fs.ErrExist, dir.String())
	wantContent(t, p, []byte("first"))

	for _, size := range []int{10, severalParts} {
		p := dir.Join(fmt.Sprint(size))
		w := must(p.Create(t.Context(), 0o666))(t)
		must(w.Write(noise(size)))(t)
		if isS3(p) {
			put(t, p, []byte("sooner"))
		} else {
			check(t, put(t, dir.Join("other"), []byte("sooner")).Rename(t.Context(), p))
		}
		wantError(t, w.Commit(), fs.ErrExist, p.String())
		wantContent(t, p, []byte("sooner"))
	}
	wantNames(t, dir, must(dir.List(t.Context()))(t), "10", fmt.Sprint(severalParts), "f")
}

func testOneWriterWins(t *testing.T, dir Path) {
	for round := range 10 {
		p, errs := dir.Join(fmt.Sprint(round)), make([]error, 4)
		var group sync.WaitGroup
		for i := range errs {
			group.Go(func() { errs[i] = p.WriteFile(t.Context(), []byte{byte(i)}, 0o666) })
		}
		group.Wait()
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if i != winner {
				wantError(t, err, fs.ErrExist)
			}
		}
		wantContent(t, p, []byte{byte(winner)})
	}
}

// testChangedFile replaces an open file by a shorter one.
func testChangedFile(t *testing.T, dir Path) {
	data := noise(1000)
	p := put(t, dir.Join("f"), data)
	file := must(p.Open(t.Context()))(t)
	defer file.Close()
	check(t, p.Remove(t.Context()))
	put(t, p, noise(100))
	for _, start := range []int64{0, 500} {
		stream := file.Stream(start, file.Size())
		defer stream.Close()
		if got, err := io.ReadAll(stream); err == nil && !bytes.Equal(got, data[start:]) || errors.Is(err, io.EOF) {
			t.Errorf("from byte %d, read %d bytes of another file; error: %v", start, len(got), err)
		}
	}
}

func testCancel(t *testing.T, dir Path) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	file := must(put(t, dir.Join("f"), noise(1000)).Open(ctx))(t)
	defer file.Close()
	w := must(dir.Join("g").Create(ctx, 0o666))(t)
	must(w.Write(noise(severalParts)))(t)
	cancel()
	_, err := file.ReadAt(make([]byte, 1), 0)
	wantError(t, err, context.Canceled)
	stream := file.Stream(0, 1000)
	defer stream.Close()
	_, err = io.ReadAll(stream)
	wantError(t, err, context.Canceled)
	wantError(t, w.Commit(), context.Canceled)
	wantNames(t, dir, must(dir.List(t.Context()))(t), "f")
}

func testRemove(t *testing.T, dir Path) {
	for _, name := range []string{"a/b/c", "a/d", "ab", "e"} {
		put(t, dir.Join(name), []byte(name))
	}
	wantError(t, dir.Join("a").Remove(t.Context()), nil, dir.Join("a").String(), "not empty")
	check(t, dir.Join("e").Remove(t.Context()))
	check(t, dir.Join("a").RemoveAll(t.Context()))
	check(t, dir.Join("empty").MkdirAll(t.Context(), 0o777))
	check(t, dir.Join("empty").Remove(t.Context()))
	wantNames(t, dir, must(dir.List(t.Context()))(t), "ab")
}

func testRename(t *testing.T, dir Path) {
	a, b := put(t, dir.Join("in", "a"), []byte("a")), put(t, dir.Join("in", "b"), []byte("b"))
	if isS3(dir) {
		wantError(t, a.Rename(t.Context(), dir.Join("c")), errors.ErrUnsupported, a.String())
		return
	}
	wantError(t, a.Rename(t.Context(), b), fs.ErrExist, a.String(), b.String())
	wantError(t, dir.Join("none").Rename(t.Context(), dir.Join("c")), fs.ErrNotExist)
	wantError(t, a.Rename(t.Context(), dir.Join("none", "c")), fs.ErrNotExist)
	check(t, dir.Join("empty").MkdirAll(t.Context(), 0o777))
	wantError(t, dir.Join("in").Rename(t.Context(), dir.Join("empty")), fs.ErrExist)
	check(t, a.Rename(t.Context(), dir.Join("c")))
	check(t, dir.Join("in").Rename(t.Context(), dir.Join("out")))
	wantNames(t, dir, must(dir.List(t.Context()))(t), "c", "empty/", "out/")
	wantContent(t, dir.Join("c"), []byte("a"))
	wantContent(t, dir.Join("out", "b"), []byte("b"))
}

func testModes(t *testing.T, dir Path) {
	check(t, dir.MkdirAll(t.Context(), 0o700))
	check(t, dir.MkdirAll(t.Context(), 0o777))
	check(t, dir.Join("f").WriteFile(t.Context(), nil, 0o600))
	if isS3(dir) {
		wantError(t, dir.Chmod(t.Context(), 0o777), errors.ErrUnsupported)
		return
	}
	wantMode(t, dir, fs.ModeDir|0o700)
	wantMode(t, dir.Join("f"), 0o600)
	check(t, dir.Chmod(t.Context(), fs.ModeSticky|0o777))
	wantMode(t, dir, fs.ModeDir|fs.ModeSticky|0o777)
}

func wantMode(t *testing.T, p Path, want fs.FileMode) {
	t.Helper()
	if got := must(p.Stat(t.Context()))(t).Mode; got != want {
		t.Errorf("%s has the mode %v, want %v", p, got, want)
	}
}

// benchmarkStore measures writing and streaming, in the pieces that a format uses.
func benchmarkStore(b *testing.B, dir Path) {
	const size = 64 << 20
	piece, p := noise(64<<10), dir.Join("f")
	b.Run("write", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			check(b, p.Remove(b.Context()))
			w := must(p.Create(b.Context(), 0o666))(b)
			for range size / len(piece) {
				must(w.Write(piece))(b)
			}
			check(b, w.Commit())
		}
	})
	b.Run("read", func(b *testing.B) {
		b.SetBytes(size)
		file := must(p.Open(b.Context()))(b)
		defer file.Close()
		for b.Loop() {
			stream := file.Stream(0, size)
			for range size / len(piece) {
				must(io.ReadFull(stream, piece))(b)
			}
			check(b, stream.Close())
		}
	})
}
