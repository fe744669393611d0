package source

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/tests3"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// inputTree creates files that hold their own names under url.
func inputTree(t *testing.T, config *conf.Config, url string, names ...string) (*storage.Resolver, storage.Path) {
	t.Helper()
	resolver := storage.NewResolver(config)
	t.Cleanup(func() { resolver.Close() })
	root, err := resolver.Resolve(url)
	for _, name := range names {
		if err == nil {
			err = root.Join(name).WriteFile(t.Context(), []byte(name), 0o666)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return resolver, root
}

func TestListFiles(t *testing.T) {
	dir := t.TempDir()
	_, root := inputTree(t, &conf.Config{}, dir,
		"flat/b", "flat/a", "flat/_SUCCESS", "flat/.x", "flat/_logs/x", "deep/a", "deep/sub/b", "deep/z", "x[1]", "x1", "a,b")
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "empty"), 0o700), syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600),
		os.Symlink("none", filepath.Join(dir, "broken")), os.Symlink("none", filepath.Join(dir, "flat", ".lock"))); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		paths        string
		recursive    bool
		want, refuse string
	}{
		{paths: "flat", want: "flat/a flat/b"},
		{paths: "flat/*", want: "flat/a flat/b"},
		{paths: "fl*", recursive: true, want: "flat/a flat/b"},
		{paths: "flat/b flat deep/a flat/b", want: "flat/b flat/a deep/a"},
		{paths: "flat flat/_SUCCESS flat/_logs", want: "flat/a flat/b flat/_SUCCESS flat/_logs/x"},
		{paths: "{flat,deep}/a", want: "deep/a flat/a"},
		{paths: "deep", recursive: true, want: "deep/a deep/sub/b deep/z"},
		{paths: "deep/*", want: "deep/a deep/sub/b deep/z"},
		{paths: "x[1] a,b empty", want: "x[1] a,b"},
		{paths: "deep", refuse: "deep/sub is a folder inside the input; name the files, or read folders too with -Dmapreduce"},
		{paths: "flat none", refuse: "no input at " + root.Join("none").String()},
		{paths: "flat/*.csv", refuse: "no input at"},
		{paths: "flat/_*", refuse: "only names that start with _"},
		{paths: "pipe", refuse: "is a pipe"},
		{paths: "bro*", refuse: "broken link"},
	} {
		var paths []storage.Path
		for name := range strings.FieldsSeq(c.paths) {
			paths = append(paths, root.Join(name))
		}
		files, err := listFiles(t.Context(), paths, c.recursive)
		var got []string
		for _, file := range files {
			name := strings.TrimPrefix(file.Path.String(), root.String()+"/")
			if got = append(got, name); file.Size != int64(len(name)) {
				t.Errorf("%s is listed with %d bytes", name, file.Size)
			}
		}
		if strings.Join(got, " ") != c.want || (err == nil) != (c.refuse == "") || !strings.Contains(fmt.Sprint(err), c.refuse) {
			t.Errorf("%s gives %q and the error %v, want %q %s", c.paths, got, err, c.want, c.refuse)
		}
	}
}

func TestListFilesMakesNoCallPerFile(t *testing.T) {
	var requests atomic.Int32
	server := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		requests.Add(1)
		next.ServeHTTP(w, r)
	})
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprint("in/", i))
	}
	_, root := inputTree(t, server.Configure(&conf.Config{}), server.URL(), names...)
	for _, name := range []string{"in", "in/*"} {
		requests.Store(0)
		files, err := listFiles(t.Context(), []storage.Path{root.Join(name)}, false)
		if err != nil || len(files) != len(names) || requests.Load() > 3 {
			t.Errorf("%s: %d files took %d requests: %v", name, len(files), requests.Load(), err)
		}
	}
}

func TestSplitFilesTilesInOrder(t *testing.T) {
	_, root := inputTree(t, &conf.Config{}, "/in")
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.Int64Range(1, 1<<22).Draw(t, "split size")
		var files []storage.Info
		for i, size := range rapid.SliceOf(rapid.Int64Range(0, 20*limit)).Draw(t, "sizes") {
			files = append(files, storage.Info{Path: root.Join(fmt.Sprint(i, rapid.SampledFrom([]string{"", ".gz"}).Draw(t, "kind"))), Size: size})
		}
		splittable := func(file storage.Info) bool { return !strings.HasSuffix(file.Path.Base(), ".gz") }
		next, offset := 0, int64(0)
		for _, split := range splitFiles(files, splittable, mapreduce.Settings{SplitSize: limit}) {
			var size int64
			for _, part := range split.Files {
				file := files[next]
				if part.URL != file.Path.String() || part.FileSize != file.Size || part.Start != offset ||
					part.End == part.Start && file.Size > 0 || !splittable(file) && part.End != file.Size {
					t.Fatalf("%+v follows byte %d of %+v", part, offset, file)
				}
				if size, offset = size+part.End-part.Start, part.End; offset == file.Size {
					next, offset = next+1, 0
				}
			}
			if len(split.Files) == 0 || split.Size != size || size > limit && (len(split.Files) > 1 || !strings.HasSuffix(split.Files[0].URL, ".gz")) {
				t.Fatalf("a split of %d bytes: %+v", size, split)
			}
		}
		if next != len(files) {
			t.Fatalf("the splits hold %d of %d files", next, len(files))
		}
	})
}

func TestSplitFilesSharesSmallFilesOut(t *testing.T) {
	_, root := inputTree(t, &conf.Config{}, "/in")
	files := slices.Repeat([]storage.Info{{Path: root, Size: 100}}, 1000)
	if splits := splitFiles(files, nil, mapreduce.Settings{Parallel: 2}); len(splits) < 4 || len(splits) > 16 {
		t.Errorf("1000 small files make %d splits for two workers", len(splits))
	}
}

func TestOpenFileRefusesAChangedFile(t *testing.T) {
	resolver, root := inputTree(t, &conf.Config{}, t.TempDir(), "four")
	for size, want := range map[int64]string{3: "had 3 when", 4: "<nil>", 5: "had 5 when"} {
		file, err := openFile(t.Context(), resolver, mapreduce.FileRange{URL: root.Join("four").String(), End: size, FileSize: size})
		if err == nil {
			file.Close()
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("planned with %d bytes, the error is %v", size, err)
		}
	}
	if _, err := openFile(t.Context(), resolver, mapreduce.FileRange{URL: root.Join("none").String()}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}
