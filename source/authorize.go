package source

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
	"github.com/hbmr/hbmr/mapreduce"
)

// authorized leaves out the cells that a reader with these labels does not see.
// A server does so only for a restricted user, and ignores a superuser's labels.
type authorized struct {
	mapreduce.Source
	authorizations []string
	labels         cell.Labels
}

func authorize(input mapreduce.Source, authorizations []string) mapreduce.Source {
	if authorizations == nil {
		return input
	}
	return &authorized{Source: input, authorizations: authorizations}
}

func (a *authorized) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := a.Source.Plan(ctx, settings)
	if a.labels = plan.Traits.Labels; err != nil || a.labels.Number(cell.SystemLabel) == 0 { // only a cluster's list is complete
		return plan, err
	}
	for _, name := range a.authorizations {
		if a.labels.Number(name) == 0 {
			return plan, fmt.Errorf("the cluster has no visibility label %q; check the authorizations", name)
		}
	}
	return plan, nil
}

func (a *authorized) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	if a.labels == nil {
		return a.Source.Read(ctx, task, emit)
	}
	verdicts := visibility.Memo[bool]{Make: func(tags []byte) (bool, error) {
		expression, err := visibility.Decode(tags, a.labels)
		return expression.Admits(a.authorizations), err
	}}
	var kept cell.Block
	var labels, others cell.Tags
	return a.Source.Read(ctx, task, func(batch cell.Batch) error {
		kept = kept[:0]
		for c := range batch.Cells.Cells() {
			labels, others = visibility.Split(c.Tags(), labels[:0], others[:0])
			if admitted, err := verdicts.Get(labels); err != nil {
				return fmt.Errorf("cell %s: %w", c.Key(), err)
			} else if admitted {
				kept = kept.AppendCell(c)
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return emit(cell.Batch{Cells: kept, Partial: batch.Partial})
	})
}
