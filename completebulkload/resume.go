package completebulkload

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/sink"
)

// inventory is the folder as the job first found it.
type inventory struct {
	Files         []inventoryFile
	Empty, Hidden int
}

type inventoryFile struct {
	URL            string
	Size, Modified int64
}

// reconcile returns the report of the job's first run, in which the files that
// have been loaded since are marked so. It refuses any other change.
func (o *Options) reconcile(ctx context.Context, found Report) (Report, error) {
	present := map[string]sink.HFile{}
	first := inventory{Empty: found.Empty, Hidden: found.Hidden}
	for _, file := range found.Files {
		present[file.Path.String()] = file
		first.Files = append(first.Files, inventoryFile{file.Path.String(), file.Size, file.Modified})
	}
	first, err := journal.Pin(ctx, "files", func() (inventory, error) { return first, nil })
	if err != nil {
		return Report{}, err
	}
	loaded, err := o.To.LoadedEarlier(ctx)
	if err != nil {
		return Report{}, err
	}
	changed := func(url, how string) (Report, error) {
		return Report{}, fmt.Errorf("the input has changed since the job began: %s %s; %s", url, how, journal.Afresh)
	}
	report := Report{Empty: first.Empty, Hidden: first.Hidden}
	for _, listed := range first.Files {
		file, there := present[listed.URL]
		switch delete(present, listed.URL); {
		case there && (file.Size != listed.Size || file.Modified != listed.Modified):
			return changed(listed.URL, "has been written again")
		case !there && !loaded[listed.URL]:
			return changed(listed.URL, "is gone, and no server has confirmed that it serves it")
		case !there:
			if file.Path, err = o.To.Files.Resolve(listed.URL); err != nil {
				return Report{}, err
			}
		}
		if file.Size = listed.Size; loaded[listed.URL] {
			file.State = sink.Loaded
		}
		report.Files = append(report.Files, file)
	}
	for url := range present {
		return changed(url, "is new")
	}
	return report, nil
}
