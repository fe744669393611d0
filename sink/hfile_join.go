package sink

import (
	"bytes"
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/storage"
)

// handful is the most files that a job leaves unjoined in one family of one region.
// At twice that, a default server holds up writes.
const handful = 8

// join rewrites neighbours as one file wherever there are more than a handful,
// and returns the files that then hold the cells. It removes none.
func (h *hfiles) join(ctx context.Context, files []storedFile) ([]storedFile, error) {
	runs := h.planJoins(files)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, run := range runs {
		if len(run) == 1 {
			continue
		}
		group.Go(func() (err error) {
			sources := make([]storage.Path, len(run))
			for i, file := range run {
				sources[i] = h.home.path(file)
			}
			runs[i], err = h.rewrite(ctx, run[0].Family, h.options[run[0].Family], sources...)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(runs...), err
}

// planJoins divides files into the runs that each become one file.
func (l layout) planJoins(files []storedFile) (runs [][]storedFile) {
	slices.SortFunc(files, func(a, b storedFile) int {
		return cmp.Or(cmp.Compare(a.Family, b.Family), bytes.Compare(a.FirstRow, b.FirstRow))
	})
	for len(files) > 0 {
		family, region := files[0].Family, regionOf(l.borders, files[0].FirstRow)
		count, total := 0, int64(0)
		for ; count < len(files) && files[count].Family == family && regionOf(l.borders, files[count].FirstRow) == region; count++ {
			total += files[count].Size
		}
		var share int64 // a run ends once it has this size
		if count > handful {
			share = total/handful + 1
		}
		for store := files[:count]; len(store) > 0; {
			n, size := 1, store[0].Size
			for ; n < len(store) && size < share && size+store[n].Size <= l.maxSize && bytes.Compare(store[n-1].LastRow, store[n].FirstRow) < 0; n++ {
				size += store[n].Size
			}
			runs, store = append(runs, store[:n]), store[n:]
		}
		files = files[count:]
	}
	return runs
}
