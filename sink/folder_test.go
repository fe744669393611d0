package sink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

func TestFolder(t *testing.T) {
	t.Run("local", func(t *testing.T) { testFolderOn(t, &conf.Config{}, t.TempDir()) })
	t.Run("s3", func(t *testing.T) {
		server := tests3.Fake(t, nil)
		testFolderOn(t, server.Configure(&conf.Config{}), server.URL()+"/out")
	})
	t.Run("hdfs", func(t *testing.T) {
		testFolderOn(t, &conf.Config{}, testcluster.Main(t).HDFS+"/tmp/folder-"+rand.Text())
	})
}

func testFolderOn(t *testing.T, config *conf.Config, url string) {
	resolver := storage.NewResolver(config)
	defer resolver.Close()
	root, err := resolver.Resolve(url)
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]func(folderTest){
		"commit": folderTest.commit, "taken": folderTest.taken, "discard": folderTest.discard,
		"race": folderTest.race, "takeover": folderTest.takeover, "kills": folderTest.kills,
	} {
		t.Run(name, func(t *testing.T) { test(folderTest{t, t.Context(), root.Join(name)}) })
	}
	if err := root.RemoveAll(t.Context()); err != nil {
		t.Error(err)
	}
}

type folderTest struct {
	*testing.T
	ctx  context.Context
	path storage.Path
}

func (t folderTest) do(errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func (t folderTest) write(f *Folder, name string) error {
	writer, err := f.Create(t.ctx, name)
	if err != nil {
		return err
	}
	return writer.Commit()
}

func (t folderTest) want(names ...string) {
	t.Helper()
	infos, err := t.path.List(t.ctx)
	var got []string
	for _, info := range infos {
		got = append(got, info.Path.Base())
	}
	if errors.Is(err, fs.ErrNotExist) != (names == nil) || !slices.Equal(got, names) {
		t.Fatalf("the folder holds %q, want %q; error: %v", got, names, err)
	}
}

func (t folderTest) wantTaken(err error, reason string) {
	t.Helper()
	if !errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), reason) || !strings.Contains(err.Error(), t.path.String()) {
		t.Fatalf("got the error %v, want %q", err, reason)
	}
}

func (t folderTest) commit() {
	f := &Folder{Path: t.path}
	t.do(f.Check(t.ctx))
	t.want()
	t.do(f.Prepare(t.ctx), t.write(f, "part"), t.write(f, "part"), t.write(f, "family/file"))
	t.want("_RUNNING", "family", "part")
	if t.write(f, "../outside") == nil {
		t.Error("a file was created outside the folder")
	}
	t.do(f.Commit(t.ctx), f.Commit(t.ctx))
	t.want("_SUCCESS", "family", "part")
	if info, err := t.path.Join("_SUCCESS").Stat(t.ctx); err != nil || info.Size != 0 {
		t.Errorf("_SUCCESS has %d bytes: %v", info.Size, err)
	}
}

func (t folderTest) taken() {
	t.do(t.path.Join(".old").WriteFile(t.ctx, []byte("x"), 0o666))
	for path, reason := range map[storage.Path]string{t.path: "already holds .old", t.path.Join(".old"): "is a file"} {
		f := &Folder{Path: path}
		t.wantTaken(f.Check(t.ctx), reason)
		t.wantTaken(f.Prepare(t.ctx), reason)
		t.do(f.Discard(t.ctx))
		t.want(".old")
	}
}

func (t folderTest) discard() {
	f := &Folder{Path: t.path}
	t.do(f.Prepare(t.ctx), t.write(f, "part"), t.write(f, "a/b/file"), f.Discard(t.ctx), f.Discard(t.ctx))
	t.want()

	if t.path.Scheme() != "s3" { // which has no empty folders
		t.do(t.path.MkdirAll(t.ctx, 0o777), f.Check(t.ctx), f.Prepare(t.ctx), t.write(f, "part"), f.Discard(t.ctx))
		t.want([]string{}...)
	}

	t.do(f.Prepare(t.ctx), t.write(f, "part"), t.path.Join("theirs").WriteFile(t.ctx, nil, 0o666))
	if err := t.write(f, "theirs"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("writing over another's file gives %v", err)
	}
	t.do(f.Discard(t.ctx))
	t.want("theirs")
}

func (t folderTest) race() {
	for range 20 {
		errs := make([]error, 4)
		var group sync.WaitGroup
		for i := range errs {
			group.Go(func() {
				f := &Folder{Path: t.path}
				if errs[i] = f.Prepare(t.ctx); errs[i] == nil {
					errs[i] = errors.Join(t.write(f, fmt.Sprint("part", i)), f.Commit(t.ctx))
				}
				if errs[i] != nil {
					_ = f.Discard(t.ctx) // it may meet the winner's files
				}
			})
		}
		group.Wait()
		winner := slices.Index(errs, nil)
		if winner < 0 || slices.Contains(errs[winner+1:], nil) {
			t.Fatalf("want one winner: %v", errs)
		}
		t.want("_SUCCESS", fmt.Sprint("part", winner))
		t.do(t.path.RemoveAll(t.ctx))
	}
}

// kills ends a job's process while it claims the folder, while it writes, and after its commit.
func (t folderTest) kills() {
	dir := t.TempDir()
	process := func(run func(folderTest, *Folder)) {
		j, err := journal.Open(t.ctx, journal.Options{Dir: dir, Resume: true})
		t.do(err)
		inJob, f := folderTest{t.T, j.Context(t.ctx), t.path}, &Folder{Path: t.path}
		journal.Keep(inJob.ctx)
		journal.Set(inJob.ctx, "plan", true)
		run(inJob, f)
		j.Close(t.ctx, errors.New("killed"))
	}
	const draft = ".hbmr-1.tmp"
	process(func(t folderTest, f *Folder) {
		t.do(journal.Hold(t.ctx, f.holdName(), folderHold{Claim: "never written"}), t.path.Join(draft).WriteFile(t.ctx, nil, 0o666))
	})
	process(func(t folderTest, f *Folder) {
		t.do(f.Check(t.ctx), f.Prepare(t.ctx), t.write(f, "part-1"), t.write(f, "part-2"), t.write(f, draft), t.write(f, "theirs"))
	})
	for range 2 {
		process(func(t folderTest, f *Folder) {
			if t.do(f.Check(t.ctx), f.Prepare(t.ctx)); !f.Finished() && f.Keep(t.ctx, []string{"part-1", "part-3"}) == nil {
				t.Error("a lost file went unnoticed")
			}
			t.do(f.Keep(t.ctx, []string{"part-1"}), f.Commit(t.ctx))
			t.want("_SUCCESS", "part-1", "theirs")
		})
	}
}

// takeover removes the folder under a run, and starts another in it.
func (t folderTest) takeover() {
	first, second := &Folder{Path: t.path}, &Folder{Path: t.path}
	t.do(first.Prepare(t.ctx), t.write(first, "part"))
	t.wantTaken(second.Check(t.ctx), "another run")
	t.do(t.path.RemoveAll(t.ctx), second.Prepare(t.ctx), t.write(second, "part"))
	if t.write(first, "part") == nil || first.Commit(t.ctx) == nil {
		t.Error("a run went on in another's folder")
	}
	t.do(first.Discard(t.ctx), second.Commit(t.ctx))
	t.want("_SUCCESS", "part")
}
