package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
)

// checkSecurity stops at what the input declares and the cluster cannot enforce.
// What only the cells reveal is left to relabel and checkACL.
func (t *target) checkSecurity(ctx context.Context) (err error) {
	if err := checkLabelsKept(t.input, t.Allow); err != nil {
		return err
	}
	if t.Write.Security, err = t.Client.Security(ctx); err != nil || t.sameCluster() {
		return err
	}
	if t.input.ACLs {
		if err := t.checkACL("the input"); err != nil {
			return err
		}
	}
	security := t.Write.Security
	var names, missing []string
	for _, name := range t.input.Labels {
		if names = append(names, name); security.Labels != nil && security.Labels.Number(name) == 0 {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	switch {
	case !t.input.Labels.InUse():
		return nil
	case !security.Visibility:
		return t.Allow.Check(loss.Labels, "the input may have visibility labels, "+t.unenforced())
	case slices.Contains(names, ""):
		return t.Allow.Check(loss.Labels, "the input has visibility labels without names, "+t.unnamed())
	case security.Restricted() && !t.isLive():
		return t.Allow.Check(loss.Labels, errNoNumbers.Error()+". Otherwise the job fails at the first cell that has a label")
	case len(missing) > 0:
		return t.Allow.Check(loss.Labels, fmt.Sprintf(
			"%s lacks the source's visibility labels %q: create them with add_labels. Otherwise the job fails at the first cell that has one", t.Client, missing))
	}
	return nil
}

func checkLabelsKept(input mapreduce.Traits, allowed loss.Allowed) error {
	if !input.LabelsDropped {
		return nil
	}
	return allowed.Check(loss.Labels, "KeyOnlyFilter takes the visibility labels off cells, so their keys would be open to every reader")
}

var errNoNumbers = errors.New("HFiles need the numbers of the target's visibility labels, which this user cannot read from hbase:labels: write live, or as a superuser")

func (t *target) sameCluster() bool { return t.input.ClusterID == t.Client.ID() }

func (t *target) isLive() bool { return !t.Bulkload && t.HFileOutput == nil }

func (t *target) unenforced() string {
	return fmt.Sprintf("which %s does not enforce, so every reader of %s would see such cells", t.Client, t.Name)
}

func (t *target) unnamed() string {
	return fmt.Sprintf("and their numbers may stand for other labels on %s", t.Client)
}

func (t *target) checkACL(holder string) error {
	if t.Write.Security.ACLs || t.sameCluster() {
		return nil
	}
	return t.Allow.Check(loss.Labels, fmt.Sprintf("%s has a cell ACL, which %s does not enforce", holder, t.Client))
}

// relabel returns the tags that give a cell's labels their meaning on the target.
// A region server is told their names, and a file needs their numbers there.
func (t *target) relabel(tags cell.Tags) (cell.Tags, error) {
	security := t.Write.Security
	numbered := !tags.Has(cell.TagExpression)
	if t.sameCluster() && (!security.Visibility || numbered && !t.isLive()) {
		return tags, nil
	}
	if !security.Visibility {
		return tags, t.Allow.Check(loss.Labels, "it has visibility labels, "+t.unenforced())
	}
	expression, err := visibility.Decode(tags, t.input.Labels)
	switch {
	case errors.Is(err, visibility.ErrUnnamed) && security.Restricted() && t.isLive():
		return nil, fmt.Errorf("%w, and a server takes numbers only from a superuser; run as one", err)
	case errors.Is(err, visibility.ErrUnnamed) && t.sameCluster():
		return tags, nil
	case errors.Is(err, visibility.ErrUnnamed):
		return tags, t.Allow.Check(loss.Labels, "it has visibility labels without names, "+t.unnamed())
	case err != nil || expression == nil:
		return nil, err
	case security.Restricted() && t.isLive():
		return expression.Named()
	case security.Restricted():
		return nil, errNoNumbers
	}
	if tags, err = expression.Encode(security.Labels); err != nil || !t.isLive() {
		return tags, err
	}
	return expression.Named()
}

// protect returns cells that have tags as the target must get them.
func (i *inspector) protect(cells cell.Block) (cell.Block, error) {
	if t := i.target; !t.Write.Security.ACLs && !t.sameCluster() && !t.Allow.Has(loss.Labels) {
		for c := range cells.Cells() {
			if c.Tags().Has(cell.TagACL) {
				return nil, t.checkACL("cell " + c.Key().String())
			}
		}
	}
	return i.labels.Rewrite(cells)
}
