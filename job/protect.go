package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// mustProtect reports whether what is made of these cells needs their ACLs or labels.
func (r *run) mustProtect(cells cell.Block) bool {
	if !r.protects {
		return false
	}
	for c := range cells.Cells() {
		for kind := range c.Tags().All() {
			if kind == cell.TagACL || kind == cell.TagVisibility || kind == cell.TagExpression {
				return true
			}
		}
	}
	return false
}

// mayDropTags refuses a call that has no tags, for a record that is protected.
func (t *Task) mayDropTags(call string) bool {
	if t.protected && !t.stopped() {
		t.refuse(loss.Allowed{}.Check(loss.Labels, fmt.Sprintf(
			"it has an ACL or visibility labels, which %s does not carry: give its tags to Write, or read only other columns", call)))
	}
	return !t.protected
}

// inheritProtection gives an output what all that the job reads says of labels and
// ACLs. A label's number has a name only if all cells are of one cluster.
func inheritProtection(output *mapreduce.Traits, read []mapreduce.Traits) {
	oneCluster := true
	for _, traits := range read {
		output.ClusterID, output.Labels = traits.ClusterID, output.Labels.With(traits.Labels)
		output.ACLs, output.LabelsDropped = output.ACLs || traits.ACLs, output.LabelsDropped || traits.LabelsDropped
		oneCluster = oneCluster && traits.ClusterID == read[0].ClusterID
	}
	if !oneCluster {
		output.ClusterID, output.Labels = "", nil
	}
}

// checkEncrypted refuses an output without any encrypted family, in a job that reads one
// or cannot tell.
func (o *openOutput) checkEncrypted(ctx context.Context, read []mapreduce.Traits, allowed loss.Allowed) error {
	hasEncrypted := func(table *schema.Table) bool {
		return table != nil && slices.ContainsFunc(table.Families, schema.Family.Encrypted)
	}
	i := slices.IndexFunc(read, func(traits mapreduce.Traits) bool { return traits.Undescribed || hasEncrypted(traits.Schema) })
	if i < 0 {
		return nil
	}
	if o.table != nil {
		target, err := o.table.Client.Describe(ctx, o.table.Name)
		if errors.Is(err, hbase.ErrNoTable) {
			target = o.traits.Schema
		} else if err != nil && !hbase.Denied(err) {
			return err
		}
		if hasEncrypted(target) {
			return nil
		}
	}
	if read[i].Undescribed {
		return allowed.Check(loss.Encryption, fmt.Sprintf(
			"without a CREATE or ADMIN grant nothing shows whether the job reads an encrypted family, and %s is not known to have one", o.name))
	}
	return allowed.Check(loss.Encryption, fmt.Sprintf("the job reads an encrypted family of %s, and %s has none", read[i].Schema.Name, o.name))
}
