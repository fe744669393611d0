package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// Renames maps families' old names to new ones.
type Renames map[string]string

// Of returns a family's new name.
func (r Renames) Of(family string) string { return cmp.Or(r[family], family) }

// RenameFamilies gives a source's families new names. Two families become one
// only if allowed, since equal columns then overwrite each other.
func RenameFamilies(input mapreduce.Source, renames Renames, allowed loss.Allowed) mapreduce.Source {
	if len(renames) == 0 {
		return input
	}
	return &renamed{input: input, renames: renames, allowed: allowed}
}

type renamed struct {
	input   mapreduce.Source
	renames Renames
	allowed loss.Allowed
}

func (r *renamed) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := r.input.Plan(ctx, settings)
	if err != nil {
		return plan, err
	}
	traits := &plan.Traits
	sources := slices.Sorted(maps.Keys(r.renames))
	for _, family := range sources {
		if err := cmp.Or(checkFamily(traits, family), schema.CheckFamilyName(r.renames[family])); err != nil {
			return plan, err
		}
	}
	if traits.Families != nil {
		sources = traits.Families
	}
	oldName := map[string]string{}
	for _, family := range sources {
		name := r.renames.Of(family)
		if other, taken := oldName[name]; taken {
			if err := r.checkMerge(other, family); err != nil {
				return plan, err
			}
			traits.Order = mapreduce.Unordered
		}
		oldName[name] = family
	}
	if traits.Families != nil {
		traits.Families = slices.Sorted(maps.Keys(oldName))
	} else if r.allowed.Has(loss.Merge) {
		traits.Order = mapreduce.Unordered // a family that we have not heard of may have a new name
	}
	if traits.Schema != nil {
		traits.Schema = r.renameSchema(*traits.Schema)
	}
	return plan, nil
}

func (r *renamed) checkMerge(a, b string) error {
	return r.allowed.Check(loss.Merge, fmt.Sprintf("the families %q and %q would both become %q, where equal columns overwrite each other", a, b, r.renames.Of(a)))
}

// renameSchema keeps, of merged families, the settings of the first.
func (r *renamed) renameSchema(table schema.Table) *schema.Table {
	table.Families = slices.Clone(table.Families)
	for i := range table.Families {
		table.Families[i].Name = r.renames.Of(table.Families[i].Name)
	}
	slices.SortStableFunc(table.Families, func(a, b schema.Family) int { return strings.Compare(a.Name, b.Name) })
	table.Families = slices.CompactFunc(table.Families, func(a, b schema.Family) bool { return a.Name == b.Name })
	return &table
}

func (r *renamed) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	var out cell.Block
	var from, to []byte // the last family seen, and its new name
	seen := map[string]bool{}
	return r.input.Read(ctx, task, func(batch cell.Batch) error {
		out = out[:0]
		for c := range batch.Cells.Cells() {
			fields := c.Fields()
			if string(fields.Family) != string(from) {
				if !seen[string(fields.Family)] {
					if err := r.admit(string(fields.Family), seen); err != nil {
						return err
					}
				}
				from, to = append(from[:0], fields.Family...), append(to[:0], r.renames[string(fields.Family)]...)
			}
			if len(to) > 0 {
				fields.Family = to
			}
			out = out.Append(&fields)
		}
		return emit(cell.Batch{Cells: out, Partial: batch.Partial})
	})
}

// admit catches a merge that the plan could not see, because the input does
// not list its families.
func (r *renamed) admit(family string, seen map[string]bool) error {
	for other := range seen {
		if r.renames.Of(other) == r.renames.Of(family) {
			if err := r.checkMerge(other, family); err != nil {
				return err
			}
		}
	}
	seen[family] = true
	return nil
}
