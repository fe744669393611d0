package mapreduce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/extsort"
	"github.com/hbmr/hbmr/journal"
)

// localSort is a sort in this process. With a journal it is saved there, while it
// fills and, if it had no time for that, while it is read.
type localSort struct {
	*extsort.Sorter
	stats      extsort.Stats
	ledger     *ledger
	stopSaving func()
}

// sortLocally runs a stage into a sorter that has room for so many readers, and seals it.
func (j *job) sortLocally(ctx context.Context, first *stage, readers int, keepEqual bool) (_ sorted, receipts []Receipt, err error) {
	options := j.settings.sortOptions(max(first.workers, readers), keepEqual)
	if folder, found := journal.Files(ctx); found {
		options.Dir, options.Lasting = strings.TrimPrefix(folder.Join(spillsName).String(), "file://"), true
	}
	l := &localSort{ledger: j.newLedger(ctx, first.name), stopSaving: func() {}}
	if l.Sorter, err = extsort.New(options); err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, l.close(ctx))
		}
	}()
	if l.Workers() < options.Workers {
		first.log.Info(fmt.Sprintf("--memory has room for %d of the %d workers", l.Workers(), options.Workers))
	}
	earlier, err := l.restore(ctx)
	if err != nil {
		return nil, nil, err
	}
	l.stopSaving = l.ledger.keepSaving(ctx)

	first.ledger, first.shortestPiece = l.ledger, time.Second
	first.open = func(ctx context.Context, task *Task) (Writer, error) {
		writer, err := l.NewWriter(ctx, rank(task.Index, task.Piece))
		return sortWriter{writer}, err
	}
	if receipts, err = first.run(ctx, earlier); err != nil {
		return nil, receipts, err
	}
	return l, receipts, first.progress.timed(Times{Sort: 1}, func() error { return l.seal(ctx, j.plan.Varies) })
}

// rank orders pieces as they are in the input.
func rank(index, piece int) int { return index<<24 | piece }

func (l *localSort) restore(ctx context.Context) ([]Receipt, error) {
	earlier, saves, err := l.ledger.load(ctx)
	if l.ledger == nil || err != nil {
		return nil, err
	}
	finished := map[int]bool{}
	for _, receipt := range earlier {
		finished[rank(receipt.Index, receipt.Piece)] = true
	}
	if err := l.Restore(saves, func(rank int) bool { return finished[rank] }); err != nil {
		return nil, fmt.Errorf("%w; %s", err, journal.Afresh)
	}
	l.ledger.settle = func(ctx context.Context, record func(*extsort.Saved) error) error {
		return l.Save(ctx, func(saved extsort.Saved) error { return record(&saved) })
	}
	return earlier, nil
}

// seal saves before and after, since it can take many merges. With mustSave, it
// fails rather than leave a resume to read any split again.
func (l *localSort) seal(ctx context.Context, mustSave bool) (err error) {
	if l.ledger.worthSaving(ctx) {
		l.ledger.trySave(ctx)
	}
	if l.stats, err = l.Seal(ctx); err == nil && l.ledger.hasSaved() {
		l.ledger.trySave(ctx)
	}
	if err == nil && mustSave && l.ledger.hasPending() && journal.Saving(ctx) {
		if err = l.ledger.save(ctx); err != nil {
			return fmt.Errorf("%w; give a --work-dir with room", err)
		}
	}
	return err
}

func (l *localSort) counters() Counters {
	return Counters{{Group, Spills}: l.stats.Spills, {Group, BytesSpilled}: l.stats.SpilledBytes}
}

func (l *localSort) readers(wanted int) int { return min(wanted, l.Workers()) }

func (l *localSort) close(ctx context.Context) error {
	if l.stopSaving(); l.ledger.worthSaving(ctx) && ctx.Err() != nil && !journal.Has(ctx, doneName) {
		l.ledger.trySave(ctx)
	}
	return l.Close()
}

type sortWriter struct{ *extsort.Writer }

func (w sortWriter) Write(batch cell.Batch) error { return w.Add(batch.Cells) }

func (w sortWriter) Finish() (json.RawMessage, error) {
	w.Writer.Finish()
	return nil, nil
}
