package importtsv

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/source"
)

// reasonsSuffix ends the name of the file that says where each bad line was, and why it is bad.
const reasonsSuffix = ".log"

// rejectsWriter saves bad lines so that they can be loaded again. A file can
// have one header and one format, so lines that need another get another file.
type rejectsWriter struct {
	// path is the first file's name. If guessed, it lacks its extension.
	path    string
	guessed bool
	// fallback is where a guessed file goes if its folder cannot be written to.
	fallback string

	files   map[rejectsKind]*rejectsFile
	reasons *rejectsFile
	created []*rejectsFile
	// held are the files that the journal has.
	held []heldFile
}

// heldFile is a file of the job. Modified is 0 until it is complete.
type heldFile struct {
	Name           string
	Size, Modified int64
}

// stamped returns the record of a complete file, as it is now.
func stamped(name string) (heldFile, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return heldFile{}, err
	}
	return heldFile{name, info.Size(), info.ModTime().UnixNano()}, nil
}

// rejectsHold names, in the journal, the files of a run that has yet to succeed.
const rejectsHold = "files of bad lines"

// removeEarlierRejects removes those of a run that was killed. This one writes them
// again. A file that has been edited or replaced since then is no longer the job's.
func removeEarlierRejects(ctx context.Context) error {
	files, holder, err := journal.Held[[]heldFile](ctx, rejectsHold)
	if err != nil || holder == journal.Nobody || journal.InWorker(ctx) {
		return err
	}
	for _, file := range files {
		now, err := stamped(file.Name)
		if err == nil && (now == file || file.Modified == 0) {
			err = os.Remove(file.Name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	journal.Release(ctx, rejectsHold)
	return nil
}

type rejectsKind struct {
	head   string
	quotes bool
}

type rejectsFile struct {
	*bufio.Writer
	file *os.File
}

func newRejectsWriter(options *Options, now time.Time) *rejectsWriter {
	if options.Rejects != "" {
		return &rejectsWriter{path: options.Rejects}
	}
	// The process's number keeps apart loads that start together.
	table := strings.ReplaceAll(options.To.Name.String(), ":", ".")
	name := fmt.Sprintf("%s-%s-%d.rejects", table, now.UTC().Format("20060102T150405"), os.Getpid())
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	return &rejectsWriter{path: name, guessed: true, fallback: options.Settings.WorkDir}
}

func rejectsError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot save the bad lines, so nothing was loaded: %w; choose another file with --rejects", err)
}

// checkRejectsPath refuses, before any work, a file that could not be created.
func checkRejectsPath(path string) error {
	for _, name := range []string{path, path + reasonsSuffix} {
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("%s exists already: remove it, or give --rejects another name", name)
		}
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("--rejects %s is not in a local folder that exists: create it, or choose another", path)
	}
	return nil
}

func (w *rejectsWriter) add(ctx context.Context, line source.BadLine) error {
	kind := rejectsKind{line.Head, line.Quotes}
	file := w.files[kind]
	if file == nil {
		var err error
		if file, err = w.createFor(ctx, kind); err != nil {
			return err
		}
	}
	if _, err := file.Write(line.Text); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w.reasons, describe(line))
	return err
}

func (w *rejectsWriter) createFor(ctx context.Context, kind rejectsKind) (*rejectsFile, error) {
	file, err := w.create(ctx, w.nameFor(kind))
	if err != nil && w.guessed && w.files == nil {
		w.path = filepath.Join(cmp.Or(w.fallback, os.TempDir()), filepath.Base(w.path))
		file, err = w.create(ctx, w.nameFor(kind))
	}
	if err != nil {
		return nil, err
	}
	if w.files == nil {
		w.files = map[rejectsKind]*rejectsFile{}
		if w.reasons, err = w.create(ctx, file.file.Name()+reasonsSuffix); err != nil {
			return nil, err
		}
	}
	w.files[kind] = file
	_, err = file.WriteString(kind.head)
	return file, err
}

// nameFor returns NAME.EXT for the first file, and then NAME.2.EXT and so on.
func (w *rejectsWriter) nameFor(kind rejectsKind) string {
	name, extension := w.path, ".tsv"
	if !w.guessed {
		extension = filepath.Ext(name)
		name = strings.TrimSuffix(name, extension)
	} else if kind.quotes {
		extension = ".csv"
	}
	if len(w.files) > 0 {
		name += fmt.Sprintf(".%d", len(w.files)+1)
	}
	return name + extension
}

func (w *rejectsWriter) create(ctx context.Context, name string) (*rejectsFile, error) {
	if _, err := os.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		absolute, err := filepath.Abs(name)
		if w.held = append(w.held, heldFile{Name: absolute}); err == nil {
			err = journal.Hold(ctx, rejectsHold, w.held)
		}
		if err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	created := &rejectsFile{bufio.NewWriter(file), file}
	w.created = append(w.created, created)
	return created, nil
}

// close makes the files durable, and returns the names of the rejects and of the reasons.
func (w *rejectsWriter) close(ctx context.Context) (rejects []string, reasons string, err error) {
	for _, f := range w.created {
		if err = errors.Join(err, f.Flush(), f.file.Sync(), f.file.Close()); f == w.reasons {
			reasons = f.file.Name()
		} else {
			rejects = append(rejects, f.file.Name())
		}
	}
	if err != nil || len(w.held) == 0 {
		return rejects, reasons, err
	}
	var complete []heldFile
	for _, file := range w.held {
		if file, err := stamped(file.Name); err == nil { // one may have been refused
			complete = append(complete, file)
		}
	}
	return rejects, reasons, journal.Hold(ctx, rejectsHold, complete)
}

// remove takes back the files of a run that failed, so that it can be repeated.
func (w *rejectsWriter) remove() {
	for _, f := range w.created {
		_ = os.Remove(f.file.Name()) // the run's own error matters more
	}
}

func describe(line source.BadLine) string {
	return fmt.Sprintf("%s, line %d: %s", line.File, line.Line, line.Reason)
}
