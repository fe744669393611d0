package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// takeEvent looks at the event that an entry starts with. It replays a bulk load
// from its files, at the load's place in its region. Other events change no data.
func (p *logPass) takeEvent(ctx context.Context, entry *wal.Entry, table *WALTable) error {
	p.survey.CellsRead++
	load, err := wal.ParseBulkLoad(entry.Cells.First())
	if err != nil {
		return err
	}
	edit := *entry
	edit.Sequence = load.Sequence
	for _, loaded := range load.Files {
		inFamily := func(column schema.Column) bool { return column.Family == loaded.Family }
		if columns := p.Selection.Columns; len(columns) > 0 && !slices.ContainsFunc(columns, inFamily) {
			continue
		}
		place := []string{"data", table.Name.Namespace, table.Name.Qualifier, string(entry.Region), loaded.Family, loaded.Name}
		path, file, err := p.openStoreFile(ctx, place)
		if errors.Is(err, fs.ErrNotExist) {
			p.survey.LostFiles = append(p.survey.LostFiles, fmt.Sprintf("%s had a bulk load at %s, and its file %s/%s/%s",
				table.Name, formatTime(entry.WriteTime), entry.Region, loaded.Family, loaded.Name))
			continue
		} else if err != nil {
			return err
		}
		if err := errors.Join(p.replayFile(ctx, file, edit, table), file.Close()); err != nil {
			return fmt.Errorf("replay the bulk load of %s: %w", path, err)
		}
		table.LoadedFiles++
	}
	return nil
}

// openStoreFile looks in each root that is known, and then in its archive,
// where a compaction leaves the file for a while.
func (p *logPass) openStoreFile(ctx context.Context, place []string) (path storage.Path, _ *storage.File, _ error) {
	var roots []storage.Path
	for folder := p.path.Dir(); folder != folder.Dir(); folder = folder.Dir() {
		if slices.Contains([]string{liveFolder, archiveFolder, "data"}, folder.Base()) {
			roots = append(roots, folder.Dir())
		}
	}
	if p.Root != nil {
		roots = append(roots, *p.Root)
	}
	for _, root := range roots {
		for _, path := range []storage.Path{root.Join(place...), root.Join("archive").Join(place...)} {
			if file, err := path.Open(ctx); !errors.Is(err, fs.ErrNotExist) {
				return path, file, err
			}
		}
	}
	return path, nil, fs.ErrNotExist
}

func (p *logPass) replayFile(ctx context.Context, file *storage.File, edit wal.Entry, table *WALTable) error {
	reader, err := hfile.Open(file, file.Size())
	if err != nil {
		return err
	}
	batcher := cell.Batcher{Emit: func(batch cell.Batch) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		edit.Cells = batch.Cells
		_, err := p.passOn(&edit, table)
		return err
	}}
	var last cell.Key
	scanner := reader.Scan(cell.Range{})
	for scanner.Next() {
		c := scanner.Cell()
		if bytes.Equal(c.Key(), last) {
			continue // in a file the first of equal keys counts, and in an edit the last
		}
		// The sort that follows puts rows together again.
		last, batcher.Cells = append(last[:0], c.Key()...), batcher.Cells.AppendCell(c)
		if err := batcher.EndRow(); err != nil {
			return err
		}
	}
	if err := scanner.Err(); err != nil {
		return err
	}
	return batcher.Flush()
}
