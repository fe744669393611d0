package sink

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// LoadState says how much of a user's HFile is in the table.
type LoadState string

// Only a file that is Loaded or Unknown can have left its place.
const (
	NotLoaded    LoadState = "not loaded"
	PartlyLoaded LoadState = "partly loaded"
	Loaded       LoadState = "loaded"
	// Unknown needs a look at the warnings and at the server's log.
	Unknown LoadState = "unknown"
)

// HFile is a user's file with at least one cell.
type HFile struct {
	storage.Info
	Family            string
	FirstRow, LastRow []byte
	Compression       hfile.Compression
	// State is set by [Table.Load], which passes over a file that is Loaded already.
	State LoadState
}

// LoadOptions says how [Table.Load] treats a user's files.
type LoadOptions struct {
	// Copy leaves loaded files in their place. Those outside the cluster's
	// HDFS, or among its own files, always stay.
	Copy bool
	// RefuseCuts makes a file that spans a region border an error.
	RefuseCuts bool
	// Parallel bounds the regions that load at once; 0 is the default.
	Parallel int
	// Rate bounds the bytes of files that are copied, cut or moved in a second.
	Rate mapreduce.Rate
	// DryRun checks the table, and changes nothing.
	DryRun bool
	Log    *slog.Logger
}

// userFile follows a user's file through a load.
type userFile struct {
	*HFile
	movable  bool // once loaded, it is to be gone
	stranded bool // it may be in the staging folder

	pieces, loaded atomic.Int64
	doubtful       atomic.Bool
}

func (f *userFile) state() LoadState {
	switch loaded := f.loaded.Load(); {
	case loaded == f.pieces.Load():
		return Loaded
	case f.doubtful.Load():
		return Unknown
	case loaded > 0:
		return PartlyLoaded
	}
	return NotLoaded
}

// Load brings a user's HFiles into the table, and sets their State even if it
// fails. It deletes no file that is not wholly loaded. A table that it creates
// takes its families, compression and split points from the files.
func (t Table) Load(ctx context.Context, files []HFile, options LoadOptions) error {
	to := &target{Table: t, log: mapreduce.Settings{Log: options.Log}.Logger()}
	var waiting []HFile
	for i := range files {
		if files[i].State != Loaded {
			files[i].State, waiting = NotLoaded, append(waiting, files[i])
		}
	}
	if err := to.checkFiles(ctx, waiting); err != nil || options.DryRun {
		return err
	}
	maxSize, err := to.maxFileSize()
	if err != nil {
		return err
	}
	if err := to.prepare(ctx, splitPointsOf(waiting)); err != nil {
		return err
	}
	s, err := to.openStaging(ctx, waiting)
	if err != nil {
		return err
	}
	journal.Keep(ctx)
	l := to.newLoader(s, maxSize)
	l.throttle = mapreduce.NewThrottle(options.Rate)
	if l.refuseCuts = options.RefuseCuts; options.Parallel > 0 {
		l.parallel = options.Parallel
	}
	return l.loadFiles(ctx, files, options.Copy)
}

func (t *target) checkFiles(ctx context.Context, files []HFile) error {
	var families []string
	compression := map[string]hfile.Compression{}
	for _, file := range files {
		if _, known := compression[file.Family]; !known {
			families = append(families, file.Family)
		}
		compression[file.Family] = file.Compression
	}
	if err := t.check(ctx, mapreduce.Traits{Families: families}); err != nil {
		return err
	}
	if t.missing {
		for i, family := range t.schema.Families {
			t.schema.Families[i].Attributes = family.Attributes.With("COMPRESSION", string(compression[family.Name]))
		}
		t.log.Info("its families will keep one version; for other settings, create it first")
	}
	if err := t.checkEncryption(); err != nil {
		return err
	}
	return t.checkLoadable()
}

// splitPointsOf gives each cluster of overlapping files a region.
func splitPointsOf(files []HFile) (points [][]byte) {
	spans := make([]cell.Range, len(files))
	for i, file := range files {
		spans[i] = cell.Range{Start: file.FirstRow, Stop: cell.RowRange(file.LastRow).Stop}
	}
	for i, span := range cell.Union(spans) {
		if i > 0 {
			points = append(points, span.Start)
		}
	}
	return points
}

// loadFiles loads a user's files, and closes the staging folder.
func (l *loader) loadFiles(ctx context.Context, files []HFile, keep bool) error {
	origins := make([]*userFile, len(files))
	pieces := make([]*piece, len(files))
	for i := range files {
		file := &userFile{HFile: &files[i], movable: !keep && l.staging.mayMove(files[i].Path)}
		file.pieces.Store(1)
		if origins[i] = file; file.State == Loaded {
			file.loaded.Store(1)
		}
		pieces[i] = &piece{Family: file.Family, FirstRow: file.FirstRow, LastRow: file.LastRow, origin: file, original: true}
	}
	if slices.ContainsFunc(origins, func(f *userFile) bool { return f.movable }) {
		l.announce(ctx)
	}
	err := l.load(ctx, slices.DeleteFunc(slices.Clone(pieces), func(p *piece) bool { return p.origin.State == Loaded }))
	for _, file := range origins {
		file.State = file.state()
	}
	// A loaded file is on record before it is removed. Until then, only the staging
	// folder shows the next run that the missing files were not lost.
	if unsaved := journal.Flush(ctx); unsaved != nil {
		return cmp.Or(err, unsaved)
	}

	ctx, cancel := lingering(ctx)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(fileCalls)
	for i, file := range origins {
		// A file that was cut or copied is still there.
		if file.State == Loaded && file.movable && (!pieces[i].original || !pieces[i].loaded) {
			group.Go(func() error { return file.Path.Remove(ctx) })
		}
	}
	if err := group.Wait(); err != nil {
		l.log.Warn("a loaded file stays in its place: " + err.Error())
	}
	if slices.ContainsFunc(origins, func(f *userFile) bool { return f.stranded }) {
		return fmt.Errorf("%w; %s is kept, since it may hold files of yours", err, l.staging.folder)
	}
	l.staging.close(ctx)
	return err
}

// mayMove reports whether a file is on the cluster's HDFS, and not one that a
// table or a snapshot may need.
func (s *staging) mayMove(file storage.Path) bool {
	if s.serversCopy() {
		return false
	}
	root := s.folder.Dir().Dir()
	top := root
	for top != top.Dir() {
		top = top.Dir()
	}
	for ; file != top; file = file.Dir() {
		if file == file.Dir() || file == root.Join("data") || file == root.Join("archive") || file == root.Join("mobdir") {
			return false
		}
	}
	return true
}

// announce says where a killed run leaves the user's files.
func (l *loader) announce(ctx context.Context) {
	if journal.Saving(ctx) {
		l.log.Info("files pass through a staging folder; if this run is killed, the same command on this machine takes them from there")
		return
	}
	l.log.Info(fmt.Sprintf("files pass through %s; if this run is killed, load that folder too", l.staging.folder))
}
