package journal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var errFailed = errors.New("the job failed")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, options Options) (*Journal, context.Context) {
	t.Helper()
	options.Now = time.Now()
	j, err := Open(t.Context(), options)
	must(t, err)
	return j, j.Context(t.Context())
}

// fail leaves a job of three segments, which holds a thing.
func fail(t *testing.T, options Options) (segments []string) {
	t.Helper()
	j, ctx := open(t, options)
	Add(ctx, "n", 1)
	must(t, Hold(ctx, "a thing", "name"))
	Add(ctx, "n", 2)
	must(t, Once(Step(ctx), "step", func() error { return nil }))
	Set(ctx, "last", "\xff")
	Finally(ctx, func() { t.Error("a job that can be resumed was cleaned up") })
	if Keep(ctx); !j.Close(ctx, errFailed) {
		t.Fatal("the journal was not kept")
	}
	segments, err := filepath.Glob(j.local.Name() + "/*")
	must(t, err)
	return segments
}

func TestAResumedJobFindsItsValues(t *testing.T) {
	dir := t.TempDir()
	before := time.Now()
	fail(t, Options{Dir: dir})
	after := time.Now()
	j, ctx := open(t, Options{Dir: dir, Resume: true})
	numbers, err := All[int](ctx, "n")
	must(t, err)
	last, err := Pin(ctx, "last", func() (string, error) { return "", errFailed })
	must(t, err)
	_, holder, err := Held[string](Step(ctx), "a thing")
	must(t, err)
	if !slices.Equal(numbers, []int{1, 2}) || last != "\xff" || holder != ThisJob || Has(Step(ctx), "step") || Now(ctx).Before(before) || Now(ctx).After(after) {
		t.Errorf("got %v, %q and %v at %s", numbers, last, holder, Now(ctx))
	}
	if _, err := Open(t.Context(), Options{Dir: dir}); !errors.Is(err, ErrRunning) {
		t.Errorf("a second copy got %v", err)
	}
	cleaned := false
	Finally(ctx, func() { cleaned = true })
	j.Close(ctx, nil)
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 || !cleaned {
		t.Errorf("a success has left %v, %v; cleaned: %t", left, err, cleaned)
	}
}

func TestAFreshStartInheritsOnlyWhatIsHeld(t *testing.T) {
	dir := t.TempDir()
	fail(t, Options{Dir: dir, Options: []string{"--a"}})
	if _, err := Open(t.Context(), Options{Dir: dir, Options: []string{"--b"}, Resume: true}); err == nil || !strings.Contains(err.Error(), "with --a, without --b") {
		t.Errorf("other options got %v", err)
	}
	other, ctx := open(t, Options{Dir: dir, Subject: []string{"another job"}, Resume: true})
	other.Close(ctx, nil)
	// The thing outlasts runs that fail before they get to it.
	for _, resume := range []bool{false, true, false} {
		j, ctx := open(t, Options{Dir: dir, Options: []string{"--b"}, Resume: resume})
		if name, holder, err := Held[string](ctx, "a thing"); name != "name" || holder != AbandonedJob || err != nil || Has(ctx, "n") || Resumed(ctx) {
			t.Errorf("got %q, %v, %v", name, holder, err)
		}
		if Set(ctx, "n", 3); j.Close(ctx, errFailed) {
			t.Error("a job without progress was kept")
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) != 1 {
		t.Errorf("the folder holds %v, %v", left, err)
	}
}

func TestDamageRefusesAResumeButNoFreshStart(t *testing.T) {
	for want, damage := range map[string]func(content []byte) []byte{
		"is damaged (gzip": func(content []byte) []byte { content[len(content)-6] ^= 1; return content },
		"is damaged (unex": func(content []byte) []byte { return content[:len(content)/2] },
		"has version 7":    func(content []byte) []byte { content[len("hbmr journal ")] = '7'; return content },
		"is missing":       func([]byte) []byte { return nil },
	} {
		dir := t.TempDir()
		name := fail(t, Options{Dir: dir})[1]
		content, err := os.ReadFile(name)
		must(t, errors.Join(err, os.Remove(name)))
		if content = damage(content); content != nil {
			must(t, os.WriteFile(name, content, 0o600))
		}
		if _, err := Open(t.Context(), Options{Dir: dir, Resume: true}); err == nil || !strings.Contains(err.Error(), want) || !strings.HasSuffix(err.Error(), Afresh) {
			t.Errorf("got %v, want %q", err, want)
		}
		fail(t, Options{Dir: dir})
		j, ctx := open(t, Options{Dir: dir, Resume: true})
		j.Close(ctx, nil)
	}
}

func TestAJournalThatWasNotAskedForFailsNoJob(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for _, asked := range []bool{false, true} {
		j, ctx := open(t, Options{Resume: asked})
		Keep(ctx)
		must(t, os.Mkdir(filepath.Join(j.local.Name(), "segment-00000000"), 0o700)) // so that it cannot be written
		if err := Flush(ctx); (err != nil) != asked || Saving(ctx) != asked || j.Close(ctx, errFailed) != asked {
			t.Errorf("asked for: %t; got %v", asked, err)
		}
		must(t, os.RemoveAll(j.local.Name()))
	}
}

func TestAFreshStartLeavesAUsersCopyOfTheFolder(t *testing.T) {
	dir := t.TempDir()
	folder := filepath.Dir(fail(t, Options{Dir: dir})[0])
	must(t, os.CopyFS(folder+".bak", os.DirFS(folder)))
	j, ctx := open(t, Options{Dir: dir, Options: []string{"--other"}})
	j.Close(ctx, nil)
	if left, _ := filepath.Glob(dir + "/*"); !slices.Equal(left, []string{folder + ".bak"}) {
		t.Errorf("the work folder holds %q", left)
	}
}
