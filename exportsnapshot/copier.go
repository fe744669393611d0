package exportsnapshot

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/mapreduce"
)

const (
	pieceSize = 256 << 10
	// workers suits a job that waits on stores, and whose S3 writers each hold a few parts.
	workers = 4
	// maxFilesPerSplit spreads small files, which cost round trips and not bytes.
	maxFilesPerSplit = 10
)

// copier is the job's source. To read a split is to copy its files.
type copier struct {
	*Options
	files  []snapshot.StoreFile
	byName map[string]snapshot.StoreFile
	// Each side has its own limit, since reading back goes the other way on a link.
	sourceLimit, targetLimit *rate.Limiter
	// present has the URLs that the target had before the job, if a journal knows them.
	present map[string]bool
	// again says that other processes have been at the files, or are now.
	again bool
}

func newCopier(options *Options, files []snapshot.StoreFile) *copier {
	limit := rate.Inf
	if options.Bandwidth > 0 {
		limit = rate.Limit(options.Bandwidth)
	}
	c := &copier{
		Options: options, files: files, byName: map[string]snapshot.StoreFile{},
		sourceLimit: rate.NewLimiter(limit, pieceSize), targetLimit: rate.NewLimiter(limit, pieceSize),
	}
	for _, file := range files {
		c.byName[file.String()] = file
	}
	return c
}

// Plan packs whole files into splits, since no store can write a file in parts.
func (c *copier) Plan(_ context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	var total int64
	for _, file := range c.files {
		total += file.Size
	}
	limit := settings.SplitSizeFor(total, settings.Workers(workers))
	var splits []mapreduce.Split
	for _, file := range c.files {
		if n := len(splits); n == 0 || splits[n-1].Size+file.Size > limit || len(splits[n-1].Files) == maxFilesPerSplit {
			splits = append(splits, mapreduce.Split{})
		}
		last := &splits[len(splits)-1]
		last.Files = append(last.Files, mapreduce.FileRange{URL: file.String(), End: file.Size, FileSize: file.Size})
		last.Size += file.Size
	}
	return mapreduce.Plan{Splits: splits, Workers: workers, Paced: true}, nil
}

func (c *copier) Read(ctx context.Context, task *mapreduce.Task, _ cell.Emit) error {
	t := &transfer{copier: c, task: task, piece: make([]byte, pieceSize)}
	for _, file := range task.Split.Files {
		if err := t.export(ctx, c.byName[file.URL]); err != nil {
			return err
		}
	}
	return nil
}
