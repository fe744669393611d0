package journal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// ErrRunning refuses a second copy of a running job.
var ErrRunning = errors.New("the same job is running already")

// Options says which job a local journal is of, and where to keep it.
type Options struct {
	// Dir holds the journals of all jobs; "" is hbmr in the user's state folder.
	Dir string
	// Subject tells the job from others: its tool, cluster, input and output.
	Subject []string
	// Options is all else that decides its result. It is stored, and so must
	// hold no secret.
	Options []string
	// Resume goes on with an unfinished job, if there is one. Otherwise such a
	// job is abandoned.
	Resume bool
	// Now is the time of a job that starts now.
	Now time.Time
	Log *slog.Logger
}

// Open locks a job on this machine, and returns its journal. If the job has asked
// for neither Dir nor Resume and there is no folder to be had, the journal is nil.
func Open(ctx context.Context, options Options) (*Journal, error) {
	optional := options.Dir == "" && !options.Resume
	local, err := lockIn(options.Dir, digest(options.Subject)+"-"+digest(options.Options))
	switch {
	case errors.Is(err, ErrRunning):
		return nil, fmt.Errorf("%w; wait for it to end, or stop it", err)
	case err != nil && optional:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot keep checkpoints: %w; name another folder with --work-dir", err)
	}
	j, err := local.open(ctx, options)
	if err == nil {
		j.optional = optional
		err = j.start(ctx, options)
	}
	if err != nil {
		_ = os.Remove(local.Name()) // if it is empty
		local.unlock()
		return nil, err
	}
	return j, nil
}

const digestDigits = 16

func digest(words []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", words))
	return hex.EncodeToString(sum[:digestDigits/2])
}

// open loads the folder's job. A fresh start does without one that is unreadable.
func (l *localFolder) open(ctx context.Context, options Options) (*Journal, error) {
	folder, err := localPath(l.Name())
	if err != nil {
		return nil, err
	}
	j := newJournal(folder, options.Log)
	j.local = l
	if err := j.load(ctx); err != nil && options.Resume {
		return nil, err
	}
	return j, nil
}

// unfinished reports whether the journal has more than leftovers.
func (j *Journal) unfinished() bool { return len(j.values) > len(j.holds()) }

func (j *Journal) start(ctx context.Context, options Options) error {
	if j.resumed = options.Resume && j.unfinished(); j.resumed {
		return nil
	}
	abandoned, err := j.takeOverVariants(ctx, options)
	defer func() {
		for _, other := range abandoned {
			other.local.unlock()
		}
	}()
	if err != nil {
		return err
	}
	if j.begin(options.Now, options.Options); j.next == 0 && len(abandoned) == 0 {
		return nil
	}
	// The new header goes first, since it carries on what the old jobs held.
	first := j.next
	if err := j.flush(ctx); err != nil {
		return err
	}
	old, err := j.folder.List(ctx)
	errs := []error{err, j.removeSegments(ctx, first)}
	for _, file := range old {
		if file.IsDir() {
			errs = append(errs, file.Path.RemoveAll(ctx))
		}
	}
	for _, other := range abandoned {
		errs = append(errs, other.remove(ctx))
	}
	if err := errors.Join(errs...); err != nil {
		j.log.Warn("an earlier run's checkpoints are left behind: " + err.Error())
	}
	return nil
}

// takeOverVariants locks the stopped jobs that differ from this one only in
// their options, and inherits what they hold. To resume one of them is refused.
func (j *Journal) takeOverVariants(ctx context.Context, options Options) (variants []*Journal, _ error) {
	parent := filepath.Dir(j.local.Name())
	folders, _ := os.ReadDir(parent) // one that cannot be listed shows no variants
	own := filepath.Base(j.local.Name())
	for _, folder := range folders {
		// A user's copy of a job's folder is no job.
		digits, found := strings.CutPrefix(folder.Name(), own[:len(own)-digestDigits])
		if _, err := hex.DecodeString(digits); !found || err != nil || len(digits) != digestDigits {
			continue
		}
		local, err := lock(filepath.Join(parent, folder.Name()))
		if err != nil { // it is running, as this job is
			continue
		}
		other, err := local.open(ctx, options)
		if err != nil {
			local.unlock()
			return variants, err
		}
		if variants = append(variants, other); options.Resume && other.unfinished() {
			return variants, fmt.Errorf("the run of %s had other options (%s); give those again, or %s",
				other.Now().UTC().Format(time.RFC3339), difference(other.header.Options, options.Options), Afresh)
		}
		for _, what := range other.holds() {
			j.values[holdPrefix+what] = other.values[holdPrefix+what]
		}
	}
	return variants, nil
}

func difference(then, now []string) string {
	var parts []string
	for _, word := range then {
		if !slices.Contains(now, word) {
			parts = append(parts, "with "+word)
		}
	}
	for _, word := range now {
		if !slices.Contains(then, word) {
			parts = append(parts, "without "+word)
		}
	}
	if len(parts) == 0 {
		return "in another order"
	}
	return strings.Join(parts, ", ")
}

// localFolder is a journal's folder, open and locked. The lock ends with the process.
type localFolder struct{ *os.File }

// lockIn locks a job's folder under dir or, by default, under the first of the
// user's state folder and the temporary folder that allows it.
func lockIn(dir, name string) (local *localFolder, err error) {
	if dir != "" {
		return lockUnder(dir, "hbmr-"+name)
	}
	state := os.Getenv("XDG_STATE_HOME")
	if home := os.Getenv("HOME"); state == "" && home != "" {
		state = filepath.Join(home, ".local", "state")
	}
	if state != "" {
		if local, err = lockUnder(filepath.Join(state, "hbmr"), name); err == nil || errors.Is(err, ErrRunning) {
			return local, err
		}
	}
	return lockUnder(os.TempDir(), fmt.Sprintf("hbmr-%d-%s", os.Getuid(), name))
}

func lockUnder(dir, name string) (*localFolder, error) {
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	for {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
		// A run that has just finished removes the folder.
		if local, err := lock(path); !errors.Is(err, fs.ErrNotExist) {
			return local, err
		}
	}
}

func lock(path string) (*localFolder, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	local := &localFolder{folder}
	if err := local.lock(); err != nil {
		local.unlock()
		return nil, err
	}
	return local, nil
}

func (l *localFolder) lock() error {
	opened, err := l.Stat()
	if err != nil {
		return err
	}
	// In a folder that others share, one of them could have made it.
	if owner, known := opened.Sys().(*syscall.Stat_t); known && int(owner.Uid) != os.Getuid() {
		return fmt.Errorf("%s belongs to another user", l.Name())
	}
	if err := syscall.Flock(int(l.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%w, and holds %s", ErrRunning, l.Name())
	} else if err != nil {
		return &fs.PathError{Op: "lock", Path: l.Name(), Err: err}
	}
	if current, err := os.Lstat(l.Name()); err != nil || !os.SameFile(opened, current) {
		return fs.ErrNotExist
	}
	return nil
}

// unlock does not wait for the close, since a child that is being started shares the lock.
func (l *localFolder) unlock() {
	if l != nil {
		_ = syscall.Flock(int(l.Fd()), syscall.LOCK_UN)
		l.Close()
	}
}
