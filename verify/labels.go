package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
)

// numberedApart reports whether two sides have numbers of their own for visibility
// labels, and the names by which to compare them.
func numberedApart(a, b mapreduce.Traits) bool {
	return a.ClusterID != b.ClusterID && a.Labels != nil && b.Labels != nil
}

// nameLabels has sides from different clusters yield their labels by name. Where
// one lacks the names, equal numbers prove nothing, so a label stops the job.
func (j *job) nameLabels() {
	from, to := j.first.source.plan.Traits, j.first.target.plan.Traits
	var unnamed error
	if !j.IgnoreTags && (from.ClusterID != to.ClusterID || from.ClusterID == "") {
		unnamed = j.Allow.Check(loss.Labels, "one side does not name its visibility labels, and their numbers are comparable only within a cluster: "+
			"read both as a user who may see hbase:labels, or give --ignore-tags")
	}
	apart := numberedApart(from, to)
	for _, side := range []*ranged{j.first.source, j.first.target, j.again.source, j.again.target, j.whole} {
		switch {
		case side != nil && apart:
			side.source = named{side.source, side.plan.Traits.Labels, unnamed}
		case side != nil && unnamed != nil:
			side.source = named{side.source, nil, unnamed}
		}
	}
}

// named is a source whose cells have their labels as text, in one fixed order.
// A table's sink takes them in that form too.
type named struct {
	mapreduce.Source
	labels  cell.Labels
	unnamed error
}

func (n named) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	return n.Source.Read(ctx, task, relabel(n.labels, n.unnamed, func(e visibility.Expression) (cell.Tags, error) {
		e.Sort()
		return e.Named()
	}, emit))
}

// relabel returns an Emit that gives cells the tags that encode makes of their
// labels. A label without a name is the error unnamed, or stays if that is nil.
func relabel(labels cell.Labels, unnamed error, encode func(visibility.Expression) (cell.Tags, error), emit cell.Emit) cell.Emit {
	rewriter := visibility.NewRewriter(func(tags cell.Tags) (cell.Tags, error) {
		expression, err := visibility.Decode(tags, labels)
		if errors.Is(err, visibility.ErrUnnamed) {
			return tags, unnamed
		} else if err != nil || expression == nil {
			return nil, err
		}
		return encode(expression)
	})
	return func(batch cell.Batch) (err error) {
		if batch.Cells, err = rewriter.Rewrite(batch.Cells); err != nil {
			return err
		}
		return emit(batch)
	}
}

// errUnseen refuses a cell that the user who checks it may not be shown.
func errUnseen(c cell.Cell) error {
	return fmt.Errorf("cell %s has visibility labels, by which the target may hide it from --verify: "+
		"run as a user who has the label 'system' there and may read hbase:labels, or leave out --verify", c.Key())
}
