package importtsv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/source"
)

func TestALaterRunRemovesOnlyRejectsThatAreStillItsOwn(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	options := journal.Options{Dir: t.TempDir()}
	w := &rejectsWriter{path: filepath.Join(t.TempDir(), "bad.tsv")}
	first, err := journal.Open(t.Context(), options)
	must(err)
	ctx := first.Context(t.Context())
	must(w.add(ctx, source.BadLine{Text: []byte("bad\n")}))
	_, reasons, err := w.close(ctx)
	must(err)
	first.Close(ctx, errors.New("killed"))

	const mended = "key\tmended by hand\n"
	must(os.WriteFile(w.path, []byte(mended), 0o600))
	second, err := journal.Open(t.Context(), options)
	must(err)
	defer second.Close(ctx, nil)
	must(removeEarlierRejects(second.Context(t.Context())))
	if text, err := os.ReadFile(w.path); string(text) != mended {
		t.Errorf("the user's file holds %q, %v", text, err)
	}
	if _, err := os.Stat(reasons); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the job's own file is left: %v", err)
	}
}
