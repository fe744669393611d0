package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// ExportOptions names exports to read, whether hbmr or Java wrote them.
type ExportOptions struct {
	Resolver *storage.Resolver
	// Paths are folders, patterns and files, oldest first. A folder must be
	// complete, unless only some of its files are named.
	Paths     []storage.Path
	Recursive bool
	// Stdin, if set, is read instead of Paths.
	Stdin io.Reader
	// Columns describes files with one record per row, where no manifest does.
	Columns column.List
	// Timestamp is the version of the cells that are made from such records.
	Timestamp int64
	// Allow may accept a gap between the exports' windows, or a missing part.
	Allow loss.Allowed
}

// Export is a source of the cells of a series of exports. Of equal keys, that of
// the later export wins.
type Export struct {
	options ExportOptions
	folders []*exportFolder
	files   map[string]*exportFile // by URL
	traits  mapreduce.Traits       // of the whole series, but for Order
	chunks  *sync.Pool             // of *[manifest.ChunkSize]byte
}

// OpenExport finds every fault that listings, manifests and headers can reveal.
func OpenExport(ctx context.Context, options ExportOptions) (*Export, error) {
	e := &Export{
		options: options, files: map[string]*exportFile{},
		chunks: &sync.Pool{New: func() any { return new([manifest.ChunkSize]byte) }},
	}
	if (options.Stdin == nil) == (len(options.Paths) == 0) {
		return nil, errors.New("give either exports or - for standard input")
	}
	if options.Stdin != nil {
		e.traits = mapreduce.Traits{Once: true, Markers: options.Columns == nil}
		return e, nil
	}
	var err error
	if e.folders, err = options.find(ctx); err != nil {
		return nil, err
	}
	var series []manifest.Link
	for _, folder := range e.folders {
		series = append(series, manifest.Link{Name: folder.path.String(), Manifest: folder.manifest})
		for _, file := range folder.files {
			if e.files[file.Path.String()] != nil {
				return nil, fmt.Errorf("%s is in the input twice; name each export once", file.Path)
			}
			if file.listed != nil && options.Columns != nil && file.columns.String() != options.Columns.String() {
				return nil, nameFile(file.Path.String(), errColumnsUnused)
			}
			e.files[file.Path.String()] = file
		}
	}
	if err := manifest.CheckSeries(series, options.Allow); err != nil {
		return nil, err
	}
	if e.traits, err = seriesTraits(e.folders); err != nil {
		return nil, err
	}
	return e, e.identifyFiles(ctx)
}

// seriesTraits covers all folders, so that a sink which accepts the first also
// accepts the rest. Where schemas differ, the later one counts.
func seriesTraits(folders []*exportFolder) (mapreduce.Traits, error) {
	traits, allKnown := mapreduce.Traits{Versions: 1}, true
	for i, folder := range slices.Backward(folders) {
		m := folder.manifest
		if m == nil {
			m = &manifest.Manifest{Selection: manifest.Selection{Markers: true}}
		}
		traits.Markers = traits.Markers || m.Selection.Markers
		if traits.Versions != 0 && (m.Selection.Versions == 0 || m.Selection.Versions > traits.Versions) {
			traits.Versions = m.Selection.Versions
		}
		if i == len(folders)-1 {
			traits.ClusterID = m.ClusterID
		} else if traits.ClusterID != m.ClusterID {
			traits.ClusterID = ""
		}
		if m.Schema == nil {
			allKnown = false
			continue
		}
		table, err := m.Descriptor()
		if err != nil {
			return traits, err
		}
		if traits.Schema == nil {
			traits.Schema = table
			for _, row := range m.SplitPoints {
				traits.SplitPoints = append(traits.SplitPoints, []byte(row))
			}
		}
		addMissingFamilies(traits.Schema, table)
	}
	traits.Labels, traits.ACLs = seriesProtection(folders, traits.ClusterID != "")
	if allKnown {
		traits.Families = traits.Schema.FamilyNames()
	}
	return traits, nil
}

// seriesProtection names labels only if one cluster has numbered them all.
func seriesProtection(folders []*exportFolder, oneCluster bool) (_ cell.Labels, acls bool) {
	var all manifest.Protection
	for _, folder := range folders {
		if folder.manifest != nil {
			all.Add(folder.manifest.Protection)
		}
	}
	if !oneCluster {
		for number := range all.Labels {
			all.Labels[number] = ""
		}
	} else if all.Labels == nil {
		all.Labels = cell.Labels{} // known to be none
	}
	return all.Labels, all.ACLs
}

func addMissingFamilies(to, from *schema.Table) {
	for _, family := range from.Families {
		if _, found := to.Family(family.Name); !found {
			to.Families = append(to.Families, family)
		}
	}
}

// Each returns one source per export, in order. Run one after another they
// have the effect of the whole, and those that are sorted need no sort.
func (e *Export) Each() []*Export {
	if e.options.Stdin != nil {
		return []*Export{e}
	}
	each := make([]*Export, len(e.folders))
	for i := range e.folders {
		one := *e
		one.folders = e.folders[i : i+1]
		each[i] = &one
	}
	return each
}

// Raw reports whether a manifest says that its export has delete markers, and
// so the cells that they hide.
func (e *Export) Raw() bool {
	return slices.ContainsFunc(e.folders, func(f *exportFolder) bool { return f.manifest != nil && f.manifest.Selection.Markers })
}

// String names the input in messages.
func (e *Export) String() string {
	switch len(e.folders) {
	case 0:
		return "standard input"
	case 1:
		return e.folders[0].path.String()
	}
	return fmt.Sprintf("%s and %d more", e.folders[0].path, len(e.folders)-1)
}

// Plan cuts large files and packs small ones.
func (e *Export) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan := mapreduce.Plan{Traits: e.traits}
	if e.options.Stdin != nil {
		plan.Splits = []mapreduce.Split{{Files: []mapreduce.FileRange{{URL: stdinURL}}}}
		return plan, nil
	}
	var files []storage.Info
	for _, folder := range e.folders {
		if folder.unmarked {
			settings.Logger().Warn(fmt.Sprintf("%s has no manifest and no %s, so nothing shows that it is complete", folder.path, successName))
		}
		for _, file := range folder.files {
			files = append(files, file.Info)
		}
	}
	if len(e.folders) == 1 {
		plan.Traits.Order = e.folders[0].order()
	}
	if len(files) > 0 {
		plan.Workers = workersAt(ctx, files[0].Path)
	}
	plan.Splits = e.split(files, plan.Traits.Order, settings)
	return plan, nil
}

// split keeps the files of Java's exports apart. Hadoop numbers them by size, so two
// in one split would not be in key order, and would cost a sort. Only for tiny
// files is that the cheaper way.
func (e *Export) split(files []storage.Info, order mapreduce.Order, settings mapreduce.Settings) (splits []mapreduce.Split) {
	const tiny = 1 << 20
	splittable := func(file storage.Info) bool { return e.files[file.Path.String()].splittable() }
	var total int64
	for _, file := range files {
		total += file.Size
	}
	if order != mapreduce.PresumedSorted || total < tiny*int64(len(files)) {
		return splitFiles(files, splittable, settings)
	}
	settings.SplitSize = max(settings.SplitSizeFor(total, settings.Workers(0)), total/maxCuts)
	for file := range slices.Chunk(files, 1) {
		splits = append(splits, splitFiles(file, splittable, settings)...)
	}
	return splits
}
