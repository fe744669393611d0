package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// Output is a table that a job writes, or else a folder. The flags --peer.adr,
// --bulkload and --hfile-output apply to every table.
type Output struct {
	Table string
	// Bulkload writes HFiles and loads them, which bypasses the WAL and so replication.
	Bulkload bool

	// Folder, in place of Table, takes an export in that Format.
	Folder string
	Format sink.ExportFormat

	// Families are the families that the job writes. A missing table is created
	// with them. If there are none, they are those of the table, which must exist.
	Families []string
	// CopySchema, in place of Families, says that the cells are those of the first
	// table or export under other keys. As in copytable, a missing table gets its
	// schema, and one that holds fewer versions or has a shorter TTL stops the job.
	CopySchema bool
}

type openOutput struct {
	name     string
	sink     mapreduce.Sink
	traits   mapreduce.Traits
	families [][]byte
	// table is nil for a folder.
	table *sink.Table
}

// admit refuses a cell that the output cannot store.
func (o *openOutput) admit(fields *cell.Fields) error {
	err := fields.Check()
	switch {
	case err != nil:
	case fields.Timestamp < 0:
		err = fmt.Errorf("the timestamp %d is negative", fields.Timestamp)
	case fields.Type != cell.Put && o.table == nil && !o.traits.Markers:
		err = errors.New("a folder takes delete markers only with CopySchema and --all.cells")
	case fields.Type.CoversFamily() && len(fields.Qualifier) > 0:
		err = errors.New("a marker for a whole family has a qualifier")
	case !slices.ContainsFunc(o.families, func(family []byte) bool { return bytes.Equal(family, fields.Family) }):
		err = fmt.Errorf("the family %q is not among %q", string(fields.Family), o.traits.Families)
	default:
		return nil
	}
	return fmt.Errorf("cannot write to %s: %w", o.name, err)
}

// traits describes what the tasks write. Several outputs keep their own.
func (r *run) traits() mapreduce.Traits {
	if len(r.outputs) != 1 {
		return mapreduce.Traits{}
	}
	traits := r.outputs[0].traits
	if r.Stream {
		traits.Order = mapreduce.PresumedSorted
	}
	return traits
}

// openOutputs returns the sink of all outputs.
func (r *run) openOutputs(ctx context.Context) (mapreduce.Sink, error) {
	for _, output := range r.Outputs {
		var opened openOutput
		var err error
		switch {
		case (output.Table == "") == (output.Folder == ""):
			err = errors.New("give each Output either a Table or a Folder")
		case output.Table != "":
			opened, err = r.openTable(ctx, output)
		default:
			opened, err = r.openFolder(output)
		}
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(r.outputs, func(other openOutput) bool { return other.name == opened.name }) {
			return nil, fmt.Errorf("%s is in the job's Outputs twice", opened.name)
		}
		r.outputs = append(r.outputs, opened)
	}
	switch len(r.outputs) {
	case 0:
		return mapreduce.NoCells{}, nil
	case 1:
		return r.outputs[0].sink, nil
	}
	return &router{outputs: r.outputs, tree: r.tree}, nil
}

// checkOutputs is for a job that reduces, whose outputs the engine checks only after
// all input has been read. It leaves the sinks' notices to that later check.
func (r *run) checkOutputs(ctx context.Context) error {
	quiet := router{outputs: slices.Clone(r.outputs), tree: r.tree}
	for i, output := range quiet.outputs {
		if output.table != nil {
			quiet.outputs[i].sink = output.table.Sink(mapreduce.Settings{})
		}
	}
	_, err := quiet.Check(ctx, mapreduce.Traits{})
	return err
}

func (r *run) openTable(ctx context.Context, output *Output) (openOutput, error) {
	table, err := r.session.Target(ctx, output.Table)
	if err != nil {
		return openOutput{}, err
	}
	table.Create, table.Bulkload = sink.CreateFromFamilies, table.Bulkload || output.Bulkload && table.HFileOutput == nil
	if table.HFileOutput != nil && len(r.Outputs) > 1 {
		r.tree, table = table.HFileOutput, table.Nested(false)
	}
	opened := openOutput{name: table.Name.String(), sink: table.Sink(r.session.Settings), table: &table}
	overwrites := table.HFileOutput == nil && slices.ContainsFunc(r.scanned, func(read source.Table) bool {
		return read.Name == table.Name && read.Client.ID() == table.Client.ID()
	})
	if r.Stream && overwrites {
		return opened, fmt.Errorf("a job with Stream cannot write %s, since it would read its own output; read a snapshot of it, or do without Stream", opened.name)
	}
	if r.Stream && !table.Bulkload && table.HFileOutput == nil {
		opened.sink = anyOrder{opened.sink}
	}
	return opened, nil
}

func (r *run) openFolder(output *Output) (openOutput, error) {
	folder, err := r.session.Files().Resolve(output.Folder)
	if err != nil {
		return openOutput{}, err
	}
	export, err := sink.NewExport(folder, output.Format, r.session.Allow(), manifest.Manifest{Table: r.group})
	return openOutput{name: folder.String(), sink: export}, err
}

// describeOutputs gives each output its traits, from those of the inputs that have cells.
func (r *run) describeOutputs(ctx context.Context, read []mapreduce.Traits) (err error) {
	var first mapreduce.Traits
	if len(read) > 0 {
		first = read[0]
	}
	for _, lookup := range r.lookups {
		read = append(read, lookup.traits)
	}
	for i := range r.outputs {
		o := &r.outputs[i]
		if o.traits, err = o.describe(ctx, r.Outputs[i], first); err != nil {
			return err
		}
		inheritProtection(&o.traits, read)
		if err := o.checkEncrypted(ctx, read, r.session.Allow()); err != nil {
			return err
		}
		o.families = nil
		for _, family := range o.traits.Families {
			o.families = append(o.families, []byte(family))
		}
	}
	return nil
}

func (o *openOutput) describe(ctx context.Context, stated *Output, input mapreduce.Traits) (mapreduce.Traits, error) {
	traits := mapreduce.Traits{Markers: o.table != nil}
	switch {
	case stated.CopySchema && (len(stated.Families) > 0 || input.Schema == nil):
		return traits, fmt.Errorf("CopySchema for %s needs a first table or export that has a schema, and no Families", o.name)
	case stated.CopySchema:
		input.Order, input.SplitPoints = mapreduce.Unordered, nil
		return input, nil
	case len(stated.Families) > 0:
		traits.Families = slices.Compact(slices.Sorted(slices.Values(stated.Families)))
		return traits, nil
	case o.table == nil:
		return traits, fmt.Errorf("the output %s needs Families or CopySchema", o.name)
	}
	existing, err := o.table.Client.Describe(ctx, o.table.Name)
	if errors.Is(err, hbase.ErrNoTable) || hbase.Denied(err) {
		return traits, fmt.Errorf("%w; the job's Output names no Families, so it needs that table's", err)
	} else if err == nil {
		traits.Families = existing.FamilyNames()
	}
	return traits, err
}
