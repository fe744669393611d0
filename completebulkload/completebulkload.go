// Package completebulkload loads a folder of HFiles into a table.
package completebulkload

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// concurrentOpens is how many files are described at once.
const concurrentOpens = 16

// Options says what to load, and where to.
type Options struct {
	// Folder holds FAMILY/FILE or, with ByRegion, REGION/FAMILY/FILE.
	Folder   storage.Path
	ByRegion bool
	To       sink.Table
	Load     sink.LoadOptions
}

// Report says what became of a folder. It is complete after a failure too.
type Report struct {
	Files []sink.HFile
	// Empty counts the HFiles without cells, and Hidden the names that start
	// with _ or a dot. Both stay where they are.
	Empty, Hidden int
}

// Run loads every HFile in the folder. Anything there that it cannot load stops
// it before the first file. With a journal in ctx, it loads what earlier runs have left.
func Run(ctx context.Context, options Options) (Report, error) {
	if err := options.To.Reclaim(ctx); err != nil {
		return Report{}, err
	}
	var found listing
	if err := found.addTop(ctx, options.Folder, options.ByRegion); err != nil {
		return Report{}, err
	}
	group, describing := errgroup.WithContext(ctx)
	group.SetLimit(concurrentOpens)
	for i := range found.files {
		group.Go(func() error { return describe(describing, &found.files[i]) })
	}
	if err := group.Wait(); err != nil {
		return Report{}, err
	}
	report := Report{Hidden: found.hidden}
	for _, file := range found.files {
		if file.FirstRow == nil {
			report.Empty++
		} else {
			report.Files = append(report.Files, file)
		}
	}
	report, err := options.reconcile(ctx, report)
	if err != nil {
		return report, err
	}
	if len(report.Files) == 0 {
		return report, fmt.Errorf("%s holds no HFile with cells; were they loaded already?", options.Folder)
	}
	return report, options.To.Load(ctx, report.Files, options.Load)
}

// describe completes a file from its trailer and index. One without cells gets no rows.
func describe(ctx context.Context, file *sink.HFile) error {
	content, err := file.Path.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := hfile.Describe(content, content.Size())
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("%s: %w; load this folder with HBase's own tool", file.Path, err)
	case err != nil:
		return fmt.Errorf("%s: %w; replace it, or move it out of the folder", file.Path, err)
	case info.FirstKey == nil:
		return nil
	}
	// A server would take such a file, and then serve its cells wrongly.
	for _, family := range [][]byte{info.FirstKey.Family(), info.LastKey.Family()} {
		if string(family) != file.Family {
			return fmt.Errorf("%s holds cells of family %q; move it to a folder of that name", file.Path, family)
		}
	}
	file.FirstRow, file.LastRow, file.Compression = info.FirstKey.Row(), info.LastKey.Row(), info.Compression
	return nil
}
