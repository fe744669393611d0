package source

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// CheckComplete refuses, for a job that must have all selected cells, a table
// whose servers may leave some out without a word. It reports whether they may.
func (t Table) CheckComplete(ctx context.Context, allowed loss.Allowed, log *slog.Logger) (partial bool, _ error) {
	if t.files != nil {
		return false, nil
	}
	security, err := t.Client.Security(ctx)
	if err != nil || !security.Grants && !security.Visibility {
		return false, err
	}
	table, err := t.describe(ctx)
	if err != nil {
		return false, err
	}
	reason, err := t.whyPartial(ctx, security, table)
	if err != nil {
		return false, err
	}
	if reason != "" {
		return true, allowed.Check(loss.Hidden, reason)
	}
	if security.Restricted() && t.Authorizations != nil {
		log.Warn("the servers ignore any of the authorizations that this user was not given")
	}
	return false, nil
}

func (t Table) whyPartial(ctx context.Context, security hbase.Security, table *schema.Table) (string, error) {
	traits := mapreduce.Traits{Schema: table}
	if err := t.narrow(&traits); err != nil {
		return "", err
	}
	if security.Grants && t.Name.String() != "hbase:meta" { // which is open to all
		columns := t.Columns
		if len(columns) == 0 && table != nil {
			for _, family := range table.Families {
				columns = append(columns, schema.Column{Family: family.Name})
			}
		}
		if granted, err := t.Client.May(ctx, hbase.Read, t.Name, columns); err != nil || !granted {
			return fmt.Sprintf("this user has no READ grant on all of %s, so %s would refuse or leave out cells: get that grant, or choose --families", t.Name, t.Client), err
		}
	}
	limited := func(f schema.Family) bool { return f.Versions() < math.MaxInt32 }
	switch {
	case !security.Visibility || t.Name.System():
		return "", nil
	case security.Restricted() && t.Authorizations == nil:
		return fmt.Sprintf("visibility labels on %s may hide cells of %s from this user: run as one who has the label 'system' and may read hbase:labels, "+
			"or choose cells with --authorizations", t.Client, t.Name), nil
	case t.Raw && (table == nil || slices.ContainsFunc(traits.Schema.Families, limited)):
		return fmt.Sprintf("%s enforces visibility labels, so its servers count delete markers as versions and leave out the markers and cells "+
			"beyond a family's VERSIONS: add --direct", t.Client), nil
	}
	return "", nil
}

// describe returns nil for a user who may read the table but not its schema,
// which takes a CREATE or ADMIN grant.
func (t Table) describe(ctx context.Context) (*schema.Table, error) {
	table, err := t.Client.Describe(ctx, t.Name)
	if hbase.Denied(err) {
		return nil, nil
	}
	return table, err
}
