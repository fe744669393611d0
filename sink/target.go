// Package sink holds the engine's outputs: tables, live or by bulk load, HFiles
// and exports.
package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// target is the table that a sink fills, however it writes. It refuses a table
// that cannot hold the input, and creates a missing one.
type target struct {
	Table
	log *slog.Logger

	input mapreduce.Traits
	// schema is the table's or, while it is missing, the one it will get.
	schema  *schema.Table
	missing bool
	// undescribed says that this user may not read the schema, which is then empty.
	undescribed bool
	regions     hbase.Regions // nil while the table is missing
}

func (t *target) check(ctx context.Context, input mapreduce.Traits) (err error) {
	t.input = input
	if t.Name.System() {
		return fmt.Errorf("%s is one of HBase's own tables; choose another target", t.Name)
	}
	if err := t.checkSecurity(ctx); err != nil {
		return err
	}
	t.schema, err = t.Client.Describe(ctx, t.Name)
	if err := t.checkSame(ctx, errors.Is(err, hbase.ErrNoTable)); err != nil {
		return err
	}
	if t.undescribed = hbase.Denied(err) && t.isLive(); t.undescribed {
		return t.checkUndescribed(ctx)
	}
	if t.missing = errors.Is(err, hbase.ErrNoTable); t.missing {
		return t.design(err)
	}
	if err != nil {
		return err
	}
	if t.regions, err = t.Client.Regions(ctx, t.Name); err != nil {
		return err
	}
	if strings.EqualFold(t.schema.Attributes.Get("READONLY", ""), "true") {
		return fmt.Errorf("table %s is read-only; alter it first", t.Name)
	}
	for _, name := range input.Families {
		if _, found := t.schema.Family(name); !found {
			return t.lacks(name)
		}
	}
	return t.checkLosses()
}

// clusterName is the journal's name for the cluster on which the table was prepared.
func (t *target) clusterName() string { return "cluster of " + t.Name.String() }

// checkSame refuses a table that lacks what earlier runs of the job have written.
func (t *target) checkSame(ctx context.Context, missing bool) error {
	cluster, found, err := journal.Get[string](ctx, t.clusterName())
	if err != nil {
		return err
	}
	if found && (missing || cluster != t.Client.ID()) {
		return fmt.Errorf("table %s has been dropped since the job began, or is now on another cluster; %s", t.Name, journal.Afresh)
	}
	return t.Client.CheckWatched(ctx, t.Name)
}

func (t *target) lacks(family string) error {
	return fmt.Errorf("table %s has no family %q; it has %q. Add the family, rename it or leave it out", t.Name, family, t.schema.FamilyNames())
}

// checkLosses stops at the first way in which the table holds less than the source's.
func (t *target) checkLosses() error {
	if t.input.Undescribed {
		return t.checkUnseen()
	}
	if t.input.Schema == nil {
		return nil
	}
	for _, from := range t.input.Schema.Families {
		to, _ := t.schema.Family(from.Name)
		versions := from.Versions()
		if t.input.Versions > 0 {
			versions = min(versions, t.input.Versions)
		}
		for _, risk := range []struct {
			present     bool
			kind        loss.Kind
			description string
		}{
			{to.Versions() < versions, loss.Versions,
				fmt.Sprintf("keeps %d of the %d versions that the source can hold", to.Versions(), versions)},
			{to.TTL() < from.TTL(), loss.TTL,
				fmt.Sprintf("has a TTL of %.0f seconds, shorter than the source's", to.TTL().Seconds())},
			{to.TTL() != schema.Forever && to.MinVersions() < min(from.MinVersions(), versions), loss.TTL,
				"has fewer MIN_VERSIONS than the source, so it hides expired cells that the source shows"},
			{t.input.Markers && from.KeepsDeletedCells() && !to.KeepsDeletedCells(), loss.Deleted,
				"lacks KEEP_DELETED_CELLS, so it drops deleted cells that the source keeps"},
			{t.input.Markers && (from.NewVersionBehavior() || to.NewVersionBehavior()), loss.Ordering,
				"or its source has NEW_VERSION_BEHAVIOR, where the order of writes, which a copy cannot keep, decides what a marker hides"},
			{from.Encrypted() && !to.Encrypted(), loss.Encryption,
				"is not encrypted, though the source is"},
		} {
			if !risk.present {
				continue
			}
			if err := t.Allow.Check(risk.kind, fmt.Sprintf("family %q of %s %s", to.Name, t.Name, risk.description)); err != nil {
				return err
			}
		}
	}
	return nil
}

// design settles the schema of a table that does not exist yet.
func (t *target) design(notFound error) error {
	switch {
	case t.Create == CreateNever:
		return notFound
	case t.input.Schema != nil:
		t.schema = t.copySchema(*t.input.Schema)
	case t.Create == CreateFromFamilies && len(t.input.Families) > 0:
		t.schema = &schema.Table{Name: t.Name}
		for _, name := range t.input.Families {
			if err := schema.CheckFamilyName(name); err != nil {
				return err
			}
			t.schema.Families = append(t.schema.Families, schema.Family{Name: name})
		}
	default:
		return fmt.Errorf("table %s does not exist on %s, and the input does not describe one; create it first", t.Name, t.Client)
	}
	t.log.Info(fmt.Sprintf("table %s is missing and will be created", t.Name))
	return t.checkLosses()
}

// copySchema leaves out what belongs to the source's place, not to its data.
func (t *target) copySchema(table schema.Table) *schema.Table {
	var omitted []string
	table.Name = t.Name
	table.Attributes = slices.DeleteFunc(slices.Clone(table.Attributes), func(s schema.Setting) bool {
		key := strings.ToUpper(s.Key)
		omit := strings.HasPrefix(key, "COPROCESSOR$") || key == "OWNER" || key == "READONLY" && strings.EqualFold(s.Value, "true")
		if omit {
			omitted = append(omitted, fmt.Sprintf("%s (%q)", s.Key, s.Value))
		}
		return omit
	})
	table.Families = slices.Clone(table.Families)
	for i, family := range table.Families {
		if family.Replicated() {
			omitted = append(omitted, fmt.Sprintf("the REPLICATION_SCOPE of %q", family.Name))
			table.Families[i].Attributes = family.Attributes.With("REPLICATION_SCOPE", "0")
		}
	}
	if len(omitted) > 0 {
		t.log.Info(fmt.Sprintf("the schema of %s leaves out %s", t.Name, strings.Join(omitted, ", ")))
	}
	return &table
}

// prepare creates the table if it is missing.
func (t *target) prepare(ctx context.Context, splitPoints [][]byte) (err error) {
	if t.missing {
		if err := t.Client.CreateTable(ctx, t.schema, splitPoints); err != nil {
			return err
		}
		t.missing = false
		t.regions, err = t.Client.Regions(ctx, t.Name)
	}
	journal.Set(ctx, t.clusterName(), t.Client.ID())
	return err
}
