// Package journal is what a job remembers from one process to the next: its
// time, its plans, the receipts of finished work and what it has created. A
// resumed run and a worker on another machine build the same source and sink
// again, and take the rest from here.
//
// A journal travels in a context, so that it reaches every part of a job through
// any wrapper. Without one, the functions here record nothing and find nothing.
package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hbmr/hbmr/storage"
)

// Afresh ends the message of a job that cannot go on from its journal.
const Afresh = "run it without --resume, or plan it again, to start afresh"

// lingerTime is how long a value waits in memory, unless it is flushed. A job
// that ends sooner writes nothing for it.
const lingerTime = time.Second

// header starts a job.
type header struct {
	ID  string
	Now time.Time
	// Options are the words that decide the job's result, or rebuild the job.
	Options []string
}

// Journal is one job's record. It is safe for concurrent use.
type Journal struct {
	folder storage.Path
	log    *slog.Logger
	// optional says that the job matters more than its record.
	optional bool
	resumed  bool
	header   header
	root     scope
	local    *localFolder // nil on shared storage
	worker   bool

	// writing is held while a segment is written.
	writing sync.Mutex
	next    int // the number of the next segment

	mu      sync.Mutex
	values  map[string][][]byte
	unsaved segment
	timer   *time.Timer // set while a flush is to come
	failure error       // no more is written after it
	kept    bool
	finally []func()
}

func newJournal(folder storage.Path, log *slog.Logger) *Journal {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	j := &Journal{folder: folder, log: log, values: map[string][][]byte{}}
	j.root.journal = j
	return j
}

// begin forgets all but what earlier jobs have left to remove.
func (j *Journal) begin(now time.Time, options []string) {
	j.header = header{ID: rand.Text(), Now: now, Options: options}
	j.unsaved = segment{Header: &j.header}
	for name, values := range j.values {
		if isHold(name) {
			j.unsaved.Entries = append(j.unsaved.Entries, entry{Name: name, Value: values[0]})
		} else {
			delete(j.values, name)
		}
	}
}

// Now returns the job's time, which is fixed when it first starts.
func (j *Journal) Now() time.Time { return j.header.Now }

// Context returns a context that carries the journal, which may be nil.
func (j *Journal) Context(ctx context.Context) context.Context {
	if j == nil {
		return Without(ctx)
	}
	return context.WithValue(ctx, scopeKey{}, &j.root)
}

// record applies a change, and has it written soon.
func (j *Journal) record(e entry, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		j.failure = fmt.Errorf("record %s: %w", e.Name, err)
		return
	}
	if j.apply(e); j.worker || j.failure != nil {
		return
	}
	if j.unsaved.Entries = append(j.unsaved.Entries, e); j.timer == nil {
		j.timer = time.AfterFunc(lingerTime, func() { _ = j.flush(context.Background()) }) // the next flush repeats a failure
	}
}

func (j *Journal) apply(e entry) {
	switch {
	case e.Value == nil:
		delete(j.values, e.Name)
	case e.Adds:
		j.values[e.Name] = append(j.values[e.Name], e.Value)
	default:
		j.values[e.Name] = [][]byte{e.Value}
	}
}

func (j *Journal) lookUp(name string) [][]byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.values[name]
}

// flush writes what is unsaved, even after ctx has ended.
func (j *Journal) flush(ctx context.Context) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	j.mu.Lock()
	unsaved, err := j.unsaved, j.failure
	j.unsaved = segment{}
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
	j.mu.Unlock()

	if err == nil && (unsaved.Header != nil || len(unsaved.Entries) > 0) {
		if err = unsaved.write(context.WithoutCancel(ctx), j.segmentPath(j.next)); err == nil {
			j.next++
			return nil
		}
		err = j.cannotWrite(err)
		_ = j.stop(err) // there was none before
		if j.optional {
			j.log.Warn("this run cannot be resumed: " + err.Error())
			// What is there no longer tells all that the job has done.
			_ = j.removeSegments(context.WithoutCancel(ctx), j.next)
		}
	}
	if j.optional {
		return nil
	}
	return err
}

// stop ends all writing, and returns the failure that had ended it before.
func (j *Journal) stop(cause error) (earlier error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if earlier = j.failure; earlier == nil {
		j.failure = cause
	}
	return earlier
}

// Close ends this process's part in the job, given the error that the job
// returned. It reports whether the job can be taken up again. If not, it has run
// what [Finally] was given, and has removed the journal.
func (j *Journal) Close(ctx context.Context, failure error) (kept bool) {
	if j == nil {
		return false
	}
	if j.worker {
		return true
	}
	ctx = context.WithoutCancel(ctx)
	defer j.local.unlock()
	if kept = failure != nil && (j.kept || j.resumed) && Saving(j.Context(ctx)); !kept {
		for _, cleanUp := range slices.Backward(j.finally) {
			cleanUp()
		}
	}
	// After a failure, what is still held is for the next run to remove.
	holds := j.holds()
	if !kept && failure != nil && len(holds) > 0 && j.local != nil {
		j.mu.Lock()
		j.begin(j.header.Now, j.header.Options)
		j.mu.Unlock()
	}
	stays := kept || failure != nil && len(holds) > 0
	if stays {
		_ = j.flush(ctx) // stop returns its failure
	}
	j.writing.Lock()
	defer j.writing.Unlock()
	if err := j.stop(errors.New("the journal is closed")); stays {
		if err != nil && !j.optional {
			j.log.Warn("the latest progress is not saved: " + err.Error())
		}
		return kept && (err == nil || !j.optional)
	}
	if j.local == nil && j.next == 0 { // the folder has not become this job's
		return false
	}
	for _, name := range holds {
		j.log.Warn("an earlier run may have left " + name + " behind")
	}
	if err := j.remove(ctx); err != nil {
		j.log.Warn("the job's checkpoints are left behind: " + err.Error())
	}
	return false
}

// remove takes the segments first, so that no job is left without its files.
func (j *Journal) remove(ctx context.Context) error {
	if err := j.removeSegments(ctx, j.next); err != nil {
		return err
	}
	return j.folder.RemoveAll(ctx)
}
