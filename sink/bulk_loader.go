package sink

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// concurrentRegions bounds the regions that load at once. The client bounds
// the calls to each server.
const concurrentRegions = 64

// piece is a file on its way into a region.
type piece struct {
	storedFile // its Name is empty while it is not in the staging folder
	// origin is the user's file that the cells come from, if any.
	origin *userFile
	// original says that the piece is that very file, not a copy.
	original bool
	loaded   bool
}

// loader brings files into a table, in rounds: it cuts those that span a
// border, offers each region its own, and takes back what the servers left.
type loader struct {
	*target
	staging *staging
	maxSize int64
	// parallel bounds the regions that load at once.
	parallel int
	// refuseCuts makes a file that spans a border an error.
	refuseCuts bool
	// throttle counts each of a user's files once: as it is copied, cut or moved.
	throttle *mapreduce.Throttle
	// call is the staging folder's Load; tests make it fail.
	call func(context.Context, hbase.Region, []hbase.StagedFile) error

	loaded atomic.Int64
}

func (t *target) newLoader(s *staging, maxSize int64) *loader {
	return &loader{target: t, staging: s, maxSize: maxSize, parallel: concurrentRegions, call: s.Load}
}

// load fails if the table is replaced after its first call, in whichever process.
func (l *loader) load(ctx context.Context, pieces []*piece) error {
	checkKept, err := l.Client.Watch(ctx, l.Name)
	if err == nil {
		err = journal.Flush(ctx)
	}
	if err == nil {
		err = l.loadRounds(ctx, pieces)
	}
	if err != nil {
		return err
	}
	return checkKept(ctx)
}

func (l *loader) loadRounds(ctx context.Context, pieces []*piece) (err error) {
	if err := l.settleEarlier(ctx); err != nil {
		return err
	}
	for regions := l.regions; ; {
		if pieces, err = l.fit(ctx, pieces, regions.Borders()); err != nil {
			return err
		}
		before := l.loaded.Load()
		failures, err := l.offerAll(ctx, pieces, regions)
		if pieces = slices.DeleteFunc(pieces, func(p *piece) bool { return p.loaded }); err != nil || len(pieces) == 0 {
			return err
		}
		if regions, err = l.staging.Recover(ctx, failures, l.loaded.Load() > before); err != nil {
			return l.explain(err)
		}
	}
}

// explain adds the likeliest cause of a refusal.
func (l *loader) explain(err error) error {
	for _, family := range l.receivingFamilies() {
		if errors.Is(err, hbase.ErrRefused) && strings.EqualFold(family.Attributes.Get("COMPRESSION", ""), string(hfile.Zstd)) {
			return fmt.Errorf("%w; ZSTD files must be written with the servers' %s", err, zstdCodecKey)
		}
	}
	return err
}

// fit returns pieces that each lie in one region and can be staged by a rename.
func (l *loader) fit(ctx context.Context, pieces []*piece, borders [][]byte) ([]*piece, error) {
	fitted := make([][]*piece, len(pieces))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0) + 2)
	for i, p := range pieces {
		fitted[i] = pieces[i : i+1]
		if regionOf(borders, p.FirstRow) != regionOf(borders, p.LastRow) {
			group.Go(func() (err error) {
				fitted[i], err = l.cut(ctx, p, borders)
				return err
			})
		} else if p.original && !p.origin.movable {
			group.Go(func() error { return l.copyIn(ctx, p) })
		}
	}
	err := group.Wait()
	return slices.Concat(fitted...), err
}

// cut rewrites a piece as one for each region. It leaves the old file alone.
func (l *loader) cut(ctx context.Context, p *piece, borders [][]byte) ([]*piece, error) {
	if l.refuseCuts {
		return nil, fmt.Errorf("%s spans more than one region of %s, and cutting it was forbidden", p.origin.Path, l.Name)
	}
	if err := l.pace(ctx, p); err != nil {
		return nil, err
	}
	options, err := l.hfileOptions(p.Family, time.Now())
	if err != nil {
		return nil, err
	}
	files, err := layout{l.staging, borders, l.maxSize}.rewrite(ctx, p.Family, options, l.place(p))
	if err != nil {
		return nil, err
	}
	parts := make([]*piece, len(files))
	for i, file := range files {
		parts[i] = &piece{storedFile: file, origin: p.origin}
	}
	if p.origin != nil {
		p.origin.pieces.Add(int64(len(parts) - 1))
	}
	return parts, nil
}

// pace waits until the rate allows for those of the pieces that are a user's own files.
func (l *loader) pace(ctx context.Context, pieces ...*piece) error {
	var size int64
	for _, p := range pieces {
		if p.original {
			size += p.origin.Size
		}
	}
	return l.throttle.Wait(ctx, 0, size)
}

// place returns where a piece is between calls.
func (l *loader) place(p *piece) storage.Path {
	if p.original {
		return p.origin.Path
	}
	return l.staging.path(p.storedFile)
}

// offerAll makes one call for each region, with all families, so that a row
// appears whole. It returns the failed calls, which another round may mend.
func (l *loader) offerAll(ctx context.Context, pieces []*piece, regions hbase.Regions) ([]error, error) {
	borders := regions.Borders()
	shares := make([][]*piece, len(regions))
	for _, p := range pieces {
		i := regionOf(borders, p.FirstRow)
		shares[i] = append(shares[i], p)
	}
	failures := make([]error, len(regions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(l.parallel)
	for i, share := range shares {
		if len(share) > 0 {
			group.Go(func() (err error) {
				failures[i], err = l.offer(ctx, regions[i], share)
				return err
			})
		}
	}
	err := group.Wait()
	return slices.DeleteFunc(failures, func(failure error) bool { return failure == nil }), err
}

// offer makes one call. Whatever happens, no user's file stays in the staging
// folder unless its state says so.
func (l *loader) offer(ctx context.Context, region hbase.Region, pieces []*piece) (failure, err error) {
	if err := l.pace(ctx, pieces...); err != nil {
		return nil, err
	}
	files := make([]hbase.StagedFile, len(pieces))
	for i, p := range pieces {
		if err = context.Cause(ctx); err == nil && p.original {
			err = l.moveIn(ctx, p)
		}
		if err != nil {
			return nil, errors.Join(err, l.takeBack(ctx, pieces[:i], nil))
		}
		files[i] = hbase.StagedFile{Family: p.Family, Name: p.Name}
	}
	// An interrupt waits a little for the answer, so as not to leave part of a row.
	patient, cancel := lingering(ctx)
	defer cancel()
	if failure = l.call(patient, region, files); failure == nil {
		for _, p := range pieces {
			l.markLoaded(ctx, p)
		}
		l.log.Debug("loaded a region's files", "rows", region.Rows.String())
		return nil, nil
	}
	if err := l.takeBack(ctx, pieces, &failedCall{region, errors.Is(failure, hbase.ErrRefused)}); err != nil {
		return nil, fmt.Errorf("%w; then %w", failure, err)
	}
	return failure, nil
}

func (l *loader) markLoaded(ctx context.Context, p *piece) {
	p.loaded = true
	l.loaded.Add(1)
	if p.origin == nil {
		journal.Add(ctx, l.takenName(), stem(p.Name))
	} else if p.origin.loaded.Add(1) == p.origin.pieces.Load() {
		journal.Add(ctx, l.takenName(), p.origin.Path.String())
	}
}

// lingering returns a context that ends some seconds after ctx.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 4 * time.Second
	return wait.Linger(ctx, grace)
}
