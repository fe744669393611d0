package verify

import (
	"context"
	"errors"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
	"github.com/hbmr/hbmr/mapreduce"
)

// numberedApart reports whether two sides have numbers of their own for visibility
// labels, and the names by which to compare them.
func numberedApart(a, b mapreduce.Traits) bool {
	return a.ClusterID != b.ClusterID && a.Labels != nil && b.Labels != nil
}

// named is a source whose cells have their labels as text, in one fixed order.
// A table's sink takes them in that form too.
type named struct {
	mapreduce.Source
	labels cell.Labels
}

func (n named) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	return n.Source.Read(ctx, task, relabel(n.labels, func(e visibility.Expression) (cell.Tags, error) {
		e.Sort()
		return e.Named()
	}, emit))
}

// relabel returns an Emit that gives cells the tags that encode makes of their labels.
func relabel(labels cell.Labels, encode func(visibility.Expression) (cell.Tags, error), emit cell.Emit) cell.Emit {
	rewriter := visibility.NewRewriter(func(tags cell.Tags) (cell.Tags, error) {
		expression, err := visibility.Decode(tags, labels)
		if errors.Is(err, visibility.ErrUnnamed) {
			return tags, nil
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

// nameLabels has r yield labels by name. It may be nil.
func (r *ranged) nameLabels() {
	if r != nil {
		r.source = named{r.source, r.plan.Traits.Labels}
	}
}
