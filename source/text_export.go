package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/storage"
)

// textExport is what reading an export's text needs from its manifest.
type textExport struct {
	format  manifest.Format
	columns column.List
	sizes   map[string]int64 // by name
}

// exportOf returns the export that a file belongs to, or nil. It asks the store
// once per folder.
func (t *Text) exportOf(ctx context.Context, url string, size int64) (*textExport, error) {
	if extension := textExtension(url); extension != ".csv" && extension != ".tsv" {
		return nil, nil
	}
	file, err := t.options.Resolver.Resolve(url)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	export, known := t.exports[file.Dir()]
	if !known {
		if export, err = readTextExport(ctx, file.Dir(), t.options.Allow); err != nil {
			return nil, err
		}
		t.exports[file.Dir()] = export
	}
	if export == nil {
		return nil, nil
	}
	if want, listed := export.sizes[file.Base()]; !listed {
		return nil, nil
	} else if size < want {
		return export, t.options.Allow.Check(loss.Gap, fmt.Sprintf("%s has %d bytes, but the manifest says %d, so it was cut or edited", url, size, want))
	}
	return export, nil
}

// readTextExport returns nil for a foreign folder, and refuses an export that
// is unfinished or lacks a part.
func readTextExport(ctx context.Context, folder storage.Path, allowed loss.Allowed) (*textExport, error) {
	ours := false // a foreign folder may be huge, or closed to listing
	for _, name := range []string{manifest.Name, runningName} {
		_, err := folder.Join(name).Stat(ctx)
		if ours = ours || err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if !ours {
		return nil, nil
	}
	_, all, err := listFolder(ctx, folder)
	if err := cmp.Or(err, all.checkFinished(folder, manifest.Name, runningName)); err != nil || !all.has(manifest.Name) {
		return nil, err
	}
	m, columns, err := readManifest(ctx, folder)
	if err != nil || !m.Format.Delimited() {
		return nil, err
	}
	export := &textExport{format: m.Format, columns: columns, sizes: map[string]int64{}}
	for _, file := range m.Files {
		export.sizes[file.Name] = file.Size
	}
	return export, (&exportFolder{path: folder, manifest: m}).checkComplete(all, allowed)
}
