package walplayer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// Layout is the place of a table's family folders in HFile output, as in Java.
type Layout int

const (
	// Flat puts them in the output folder if a single target is named, and is
	// otherwise ByTable.
	Flat Layout = iota
	// ByTable puts them under NAMESPACE/TABLE, or TABLE in the default namespace.
	ByTable
	// ByNamespace names the default namespace too.
	ByNamespace
)

// target is a table that has been found able to hold its edits.
type target struct {
	name  schema.TableName
	needs mapreduce.Needs
}

// targetNames returns the targets that were named, and those that edits go to.
func (o *Options) targetNames(tables []source.WALTable) []schema.TableName {
	names := slices.Collect(maps.Values(o.From.Tables))
	for _, table := range tables {
		if isReplayed(table) {
			names = append(names, *table.Target)
		}
	}
	slices.SortFunc(names, byName)
	return slices.Compact(names)
}

// nests reports whether each table has a folder of its own in the output.
func (o *Options) nests() bool {
	return o.To.HFileOutput != nil && (o.Layout != Flat || len(o.targetNames(nil)) != 1)
}

func (o *Options) sink(name schema.TableName) mapreduce.Sink {
	table := o.To
	table.Name, table.Create = name, sink.CreateNever
	if o.nests() {
		table = table.Nested(o.Layout == ByNamespace)
	}
	return table.Sink(o.Settings)
}

func (o *Options) checkTargets(ctx context.Context, survey *source.WALSurvey) ([]target, error) {
	var targets []target
	for _, name := range o.targetNames(survey.Tables()) {
		traits, labels := survey.Traits(name)
		needs, err := o.sink(name).Check(ctx, traits)
		if err == nil && labels {
			err = o.To.Allow.Check(loss.Labels, fmt.Sprintf("edits for %s have visibility labels, whose numbers are right only on the cluster that wrote the logs", name))
		}
		if err == nil && traits.Markers {
			err = o.checkOrdering(ctx, name, traits.Families)
		}
		if err != nil {
			return nil, err
		}
		targets = append(targets, target{name, needs})
	}
	if o.nests() {
		return targets, sink.CheckTree(ctx, *o.To.HFileOutput)
	}
	return targets, nil
}

func (o *Options) checkOrdering(ctx context.Context, name schema.TableName, families []string) error {
	table, err := o.To.Client.Describe(ctx, name)
	if hbase.Denied(err) {
		return o.To.Allow.Check(loss.Ordering, fmt.Sprintf(
			"the logs have delete markers, and without a CREATE or ADMIN grant nothing shows whether %s has NEW_VERSION_BEHAVIOR, which a replay gets wrong", name))
	} else if err != nil {
		return err
	}
	for _, family := range table.Families {
		if family.NewVersionBehavior() && slices.Contains(families, family.Name) {
			return o.To.Allow.Check(loss.Ordering, fmt.Sprintf(
				"family %q of %s has NEW_VERSION_BEHAVIOR, where the order of writes, which a replay does not keep, decides what a marker hides", family.Name, name))
		}
	}
	return nil
}

func (o *Options) write(ctx context.Context, sorted source.SortedWAL, targets []target, counters mapreduce.Counters) error {
	for i, t := range targets {
		report, err := mapreduce.Run(ctx, sorted.Edits(t.name, t.needs), o.sink(t.name), o.Settings)
		if err != nil && i > 0 {
			return fmt.Errorf("%w; the tables whose names sort before %s are complete", err, t.name)
		} else if err != nil {
			return err
		}
		addCounters(counters, report.Counters)
	}
	if o.nests() {
		return sink.FinishTree(ctx, *o.To.HFileOutput)
	}
	return nil
}
