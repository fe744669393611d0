package verify

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/moment"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
)

// maxRounds bounds a repair in which each delete uncovers an older version.
const maxRounds = 100

// repair mends the rows and sets their outcomes. They keep what was found in them.
func (r *review) repair(ctx context.Context, found suspects) error {
	rows := make(suspects, len(found))
	for i, row := range found {
		rows[i] = &suspect{finding: row.finding}
	}
	for round, open := 0, rows; len(open) > 0 && round < maxRounds; round++ {
		// Puts come first, so that neither a reader nor a failure finds a column
		// without its old value and its new one. If a flush drops one that still lies
		// beyond the family's limit, the next round writes it again.
		lacking := open.where(func(s *suspect) bool { return !r.SkipPuts && s.Cells.Missing+s.Cells.Different > 0 })
		if err := r.write(ctx, lacking, r.puts); err != nil {
			return err
		}
		extra := open.where(func(s *suspect) bool { return r.Delete && s.Cells.Extra > 0 })
		if err := r.write(ctx, extra, r.deletes); err != nil {
			return err
		}
		if err := r.reread(ctx, open); err != nil {
			return err
		}
		open = open.where(func(s *suspect) bool { return s.changed && !s.equal() })
	}
	var repaired int64
	for i, row := range rows {
		if found[i].Outcome = Unrepaired; row.equal() {
			found[i].Outcome = Repaired
			repaired++
		}
	}
	r.task.Counters.Add(mapreduce.Group, RowsRepaired, repaired)
	return nil
}

// write returns once the target has acknowledged all that mend emits for the rows.
func (r *review) write(ctx context.Context, rows suspects, mend func(context.Context, suspects, cell.Emit) error) error {
	if len(rows) == 0 {
		return nil
	}
	writer, err := r.repairs.Open(ctx, r.task)
	if err != nil {
		return err
	}
	if err = mend(ctx, rows, writer.Write); err == nil {
		_, err = writer.Finish()
	}
	if err != nil {
		writer.Abort()
	}
	return err
}

// puts emits the source's cells that the target lacks or has wrong.
func (r *review) puts(ctx context.Context, rows suspects, emit cell.Emit) error {
	mender := newMender(emit)
	how := r.comparison()
	how.OnCell = func(kind Kind, source, _ cell.Cell) error {
		if kind == Extra || rows.find(source.Row()) == nil {
			return nil
		}
		return mender.put(source, r.Timestamp)
	}
	if err := r.compare(ctx, how, r.again.source, rows); err != nil {
		return err
	}
	return mender.Flush()
}

// deletes emits a marker for each selected version that only the target has. A
// marker outlives its mistake, so the source is read without filter and limit,
// which could hide a version that it does have.
func (r *review) deletes(ctx context.Context, rows suspects, emit cell.Emit) error {
	mender, reach := newMender(emit), r.reach()
	var candidates cell.Block
	var candidateRows suspects
	flush := func() error {
		defer func() { candidates, candidateRows = candidates[:0], candidateRows[:0] }()
		return r.confirm(ctx, candidates, candidateRows, mender)
	}
	how := Comparison{IgnoreTimestamps: r.IgnoreTimestamps, OnCell: func(kind Kind, _, target cell.Cell) error {
		if kind != Extra {
			return nil
		}
		row := rows.find(target.Row())
		if row == nil {
			return nil
		}
		if target.Timestamp() >= reach && !r.Allow.Has(loss.Gap) {
			return r.Allow.Check(loss.Gap, fmt.Sprintf("--delete would remove %s, but the source reaches only to %s: spare such cells with --endtime %d",
				target.Key(), moment.Format(reach), reach))
		}
		if len(candidateRows) == 0 || candidateRows[len(candidateRows)-1] != row {
			candidateRows = append(candidateRows, row)
		}
		fields := target.Fields()
		fields.Value = nil
		if candidates = candidates.Append(&fields); len(candidates) < cell.MaxWholeRow {
			return nil
		}
		return flush()
	}}
	if err := r.compare(ctx, how, r.whole, rows); err != nil {
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	return mender.Flush()
}

// confirm deletes the candidates that the source lacks even now. The sides are
// read at once, so a new write can show on a replica before it does on the source.
func (r *review) confirm(ctx context.Context, candidates cell.Block, rows suspects, mender *mender) error {
	source := func(context.Context, cell.Emit) error { return nil }
	if r.from.live() {
		source = r.whole.reader(mapreduce.Counters{}, rows.ranges()...)
	}
	how := Comparison{IgnoreTimestamps: r.IgnoreTimestamps, OnCell: func(kind Kind, _, candidate cell.Cell) error {
		if kind != Extra {
			return nil
		}
		return mender.delete(candidate)
	}}
	_, err := how.Compare(ctx, source, func(_ context.Context, emit cell.Emit) error {
		return emit(cell.Batch{Cells: candidates})
	})
	return err
}
