package storage

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func TestLocalConforms(t *testing.T) { conform(t, configOf(), t.TempDir()) }

func BenchmarkLocal(b *testing.B) { benchmarkStore(b, resolve(b, configOf(), b.TempDir())) }

func TestStaleChecksumsGo(t *testing.T) {
	dir := resolve(t, configOf(), t.TempDir())
	for _, name := range []string{".created.crc", ".from.crc", ".to.crc", ".removed.crc", ".other.crc"} {
		put(t, dir.Join(name), []byte("crc"))
	}
	put(t, dir.Join("created"), nil)
	check(t, os.WriteFile(dir.Join("from").name, nil, 0o600))
	check(t, os.WriteFile(dir.Join("removed").name, nil, 0o600))
	check(t, dir.Join("from").Rename(t.Context(), dir.Join("to")))
	check(t, dir.Join("removed").Remove(t.Context()))
	wantNames(t, dir, must(dir.List(t.Context()))(t), ".other.crc", "created", "to")
}

func TestCutFileIsNoCleanEnd(t *testing.T) {
	p := put(t, resolve(t, configOf(), t.TempDir()).Join("f"), noise(1000))
	file := must(p.Open(t.Context()))(t)
	defer file.Close()
	check(t, os.Truncate(p.name, 600))
	_, streamErr := io.ReadAll(file.Stream(0, 1000))
	_, readErr := file.ReadAt(make([]byte, 1000), 500)
	for _, err := range []error{streamErr, readErr} {
		if wantError(t, err, nil, p.String(), "byte 600", "1000 bytes"); errors.Is(err, io.EOF) {
			t.Errorf("%v passes for the end of the file", err)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) {
	return 0, &fs.PathError{Op: "write", Path: "the temporary name", Err: syscall.ENOSPC}
}

func TestFullDisk(t *testing.T) {
	dir := resolve(t, configOf(), t.TempDir())
	for _, size := range []int{10, 1 << 20} { // met by Commit, and by Write
		w := must(dir.Join("f").Create(t.Context(), 0o666))(t)
		w.draft.(*localDraft).Writer = bufio.NewWriter(fullDisk{})
		_, _ = w.Write(noise(size))
		wantError(t, w.Commit(), syscall.ENOSPC, "write "+dir.Join("f").String()+": no space")
		wantNames(t, dir, must(dir.List(t.Context()))(t))
	}
}

func TestLinksAndPipes(t *testing.T) {
	dir := resolve(t, configOf(), t.TempDir())
	put(t, dir.Join("file"), []byte("abc"))
	check(t, os.Symlink("file", dir.Join("link").name))
	check(t, os.Symlink("none", dir.Join("broken").name))
	check(t, syscall.Mkfifo(dir.Join("pipe").name, 0o600))
	infos := must(dir.List(t.Context()))(t)
	wantNames(t, dir, infos, "broken", "file", "link", "pipe")
	if infos[0].Mode.IsRegular() || !infos[2].Mode.IsRegular() || infos[2].Size != 3 || infos[3].Mode.IsRegular() {
		t.Errorf("the listing is %+v", infos)
	}
	_, err := dir.Join("pipe").Open(t.Context())
	wantError(t, err, nil, "pipe")
	wantError(t, dir.Join("broken").WriteFile(t.Context(), nil, 0o666), fs.ErrExist)
}

func TestReadFileKeepsToItsLimit(t *testing.T) {
	for _, content := range []string{"", "abc"} {
		path, size := Path{localStore{}, t.TempDir() + "/file"}, int64(len(content))
		if _, err := path.ReadFile(t.Context(), size); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing file gives %v", err)
		}
		if err := path.WriteFile(t.Context(), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := path.ReadFile(t.Context(), size); err != nil || string(got) != content {
			t.Errorf("got %q, %v; want %q", got, err, content)
		}
		if _, err := path.ReadFile(t.Context(), size-1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%q above the limit gives %v", content, err)
		}
	}
}
