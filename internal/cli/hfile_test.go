package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// sampleHFile returns a file of one awkward cell, 100 plain rows and a marker.
func sampleHFile(t *testing.T) []byte {
	family := []byte("d")
	cells := cell.Block(nil).Append(&cell.Fields{
		Row: []byte("\x00a\tb"), Family: family, Qualifier: []byte(`q\`), Timestamp: 5, Type: cell.Put, Value: []byte("x\ny"),
		Tags: cell.Tags(nil).Append(cell.TagACL, []byte("a,b")).Append(cell.TagTTL, []byte{0xFF}),
	})
	for i := range 100 {
		cells = cells.Append(&cell.Fields{Row: fmt.Appendf(nil, "r%02d", i), Family: family, Timestamp: 7, Type: cell.Put})
	}
	cells = cells.Append(&cell.Fields{Row: []byte("z"), Family: family, Timestamp: 9, Type: cell.DeleteFamily})
	var file bytes.Buffer
	w, err := hfile.NewWriter(&file, hfile.Options{Encoding: hfile.FastDiff, Bloom: hfile.RowBloom, BlockSize: 100})
	if err != nil {
		t.Fatal(err)
	}
	for c := range cells.Cells() {
		if err := w.Append(c); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// hfileFolder returns a folder of a good file, one whose first block is damaged,
// a cut one, a text file and a hidden one.
func hfileFolder(t *testing.T) string {
	dir, good := t.TempDir(), sampleHFile(t)
	damaged := bytes.Clone(good)
	damaged[50]++
	for name, content := range map[string][]byte{"good": good, "damaged": damaged, "cut": good[:500], "text": []byte("a,b,c\n1,2,3\n"), "_SUCCESS": nil} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestHFileDump(t *testing.T) {
	dir := hfileFolder(t)
	lines := strings.Split(hbmr(t, nil, "hfile", "dump", dir+"/good").want(t, 0).stdout, "\n")
	first := strings.Join([]string{`\x00a\x09b`, `d:q\x5C`, "5", "Put", "0", `x\x0Ay`, `1=a\x2Cb,8=\xFF`}, "\t")
	if len(lines) != 103 || lines[0] != first || lines[101] != "z\td:\t9\tDeleteFamily\t0\t\t" {
		t.Errorf("got %q", lines)
	}
	// Only a seek gets past the damage.
	o := hbmr(t, nil, "hfile", "dump", dir+"/damaged", "--startrow", `r\x350`, "--stoprow=r52").want(t, 0)
	if o.stdout != "r50\td:\t7\tPut\t0\t\t\nr51\td:\t7\tPut\t0\t\t\n" {
		t.Errorf("got %s", o)
	}
	hbmr(t, nil, "hfile", "dump", dir+"/damaged").want(t, 1, "/damaged: damaged at offset 0: the checksum")
	hbmr(t, nil, "hfile", "dump", dir+"/good", "--startrow=b", "--stoprow=a").want(t, 2, "comes after")
}

func TestHFileCheckNamesEachBadFile(t *testing.T) {
	dir := hfileFolder(t)
	o := hbmr(t, nil, "hfile", "check", dir+"/*").want(t, 1,
		"/cut: damaged at offset 500", "/damaged: damaged at offset 0", "/text: not an HFile", "3 of 4 files failed")
	if o.stdout != "file://"+dir+"/good: ok, 102 cells\n" {
		t.Errorf("got %s", o)
	}
	hbmr(t, nil, "hfile", "check", dir+"/good").want(t, 0)
	hbmr(t, nil, "hfile", "check", dir+"/good", dir+"/absent").want(t, 1, "absent")
	hbmr(t, nil, "hfile", "check", dir+"/_*").want(t, 1, "matches only names that start with _")
	hbmr(t, nil, "hfile", "check", dir).want(t, 1, "is a folder", dir+"/*")
	hbmr(t, nil, "hfile", "check").want(t, 2)
	hbmr(t, nil, "hfile").want(t, 2, "info, dump or check")
	hbmr(t, nil, "hfile", "chek", dir).want(t, 2, "chek")
}

func TestHFileInfo(t *testing.T) {
	dir := hfileFolder(t)
	text := strings.Join(strings.Fields(hbmr(t, nil, "hfile", "info", dir+"/good").want(t, 0).stdout), " ")
	for _, want := range []string{"cells 102", "encoding FAST_DIFF", "last key z/d:/9/DeleteFamily", "timestamps 0 to 9", "family markers 1"} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in %s", want, text)
		}
	}

	// The last field of the trailer is the codec, and 0 is LZO.
	lzo := sampleHFile(t)
	lzo[len(bytes.TrimRight(lzo[:len(lzo)-4], "\x00"))-1] = 0
	if err := os.WriteFile(dir+"/lzo", lzo, 0o600); err != nil {
		t.Fatal(err)
	}
	o := hbmr(t, nil, "hfile", "info", "--json", dir+"/{good,lzo,text}").want(t, 1, `compression "LZO" is not supported`, "2 of 3 files")
	var summary struct {
		Result []struct {
			Error, Compression, Bloom string
			Cells                     int64
			FirstKey                  struct{ Row string } `json:"first_key"`
		}
	}
	if err := json.Unmarshal([]byte(o.stdout), &summary); err != nil {
		t.Fatal(err)
	}
	want := `[{ NONE ROW 102 {\x00a\x09b}} {the compression "LZO" is not supported LZO  102 {}} {not an HFile   0 {}}]`
	if got := fmt.Sprint(summary.Result); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHFileCommandsReadStoreFilesOnHDFS(t *testing.T) {
	c := testcluster.Main(t)
	table := c.Awkward(t, "", 1)
	c.Flush(t, table)
	c.MajorCompact(t, table)
	files := c.StoreFiles(t, table)
	hbmr(t, nil, append([]string{"hfile", "check"}, files...)...).want(t, 0)
	o := hbmr(t, nil, append([]string{"hfile", "dump"}, files...)...).want(t, 0)
	if got, want := int64(strings.Count(o.stdout, "\n")), c.Digest(t, table, testcluster.Scan{Raw: true}).Cells; got != want {
		t.Errorf("the dump has %d lines, and the table %d cells", got, want)
	}
}
