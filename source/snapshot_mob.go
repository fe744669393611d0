package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/mapreduce"
)

const (
	// openMOBFiles is how many MOB files a task keeps open.
	openMOBFiles = 16
	mobReadAhead = 256 << 10
)

// mobValues replaces each MOB reference of a source by the cell that it stands for.
type mobValues struct {
	mapreduce.Source
	table *snapshot.Table
}

func (m mobValues) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) (err error) {
	files := mobFiles{table: m.table}
	defer func() { err = errors.Join(err, files.keep(0)) }()
	out := cell.Batcher{Emit: emit}
	var row []byte
	err = m.Source.Read(ctx, task, func(batch cell.Batch) (err error) {
		for c := range batch.Cells.Cells() {
			if bytes.Equal(c.Row(), row) {
				err = out.EndCell()
			} else {
				row, err = append(row[:0], c.Row()...), out.EndRow()
			}
			if err != nil {
				return err
			}
			resolved, err := files.resolve(ctx, c)
			if err != nil {
				return fmt.Errorf("the MOB value of %s: %w", c.Key(), err)
			}
			out.Cells = out.Cells.AppendCell(resolved)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// mobFiles holds the MOB files that were used last, the latest first.
type mobFiles struct {
	table *snapshot.Table
	open  []mobFile
}

type mobFile struct {
	*snapshot.File
	table, family, name string
	cells               *hfile.Scanner
}

// resolve returns the cell that c refers to, which is lent, or else c.
func (m *mobFiles) resolve(ctx context.Context, c cell.Cell) (cell.Cell, error) {
	reference, isReference, err := snapshot.ParseMOBReference(c)
	if !isReference {
		return c, err
	}
	file, err := m.use(ctx, reference)
	if err != nil {
		return nil, err
	}
	file.cells.Seek(c.Key())
	found, length := file.cells.Next(), reference.Length
	if err := file.cells.Err(); err != nil {
		return nil, fmt.Errorf("store file %s: %w", file.Path(), err)
	}
	if !found || !bytes.Equal(file.cells.Cell().Key(), c.Key()) || len(file.cells.Cell().Value()) != length {
		return nil, fmt.Errorf("store file %s has no such cell of %d bytes", file.Path(), length)
	}
	return file.cells.Cell(), nil
}

func (m *mobFiles) use(ctx context.Context, to snapshot.MOBReference) (mobFile, error) {
	for i, file := range m.open {
		if file.name == string(to.File) && file.table == string(to.Table) && file.family == string(to.Family) {
			copy(m.open[1:], m.open[:i])
			m.open[0] = file
			return file, nil
		}
	}
	file := mobFile{table: string(to.Table), family: string(to.Family), name: string(to.File)}
	entry, err := m.table.MOBFile(to)
	if err != nil {
		return file, err
	}
	if file.File, err = entry.Open(ctx); err != nil {
		return file, err
	}
	reader, err := hfile.Open(file, file.Size())
	if err != nil {
		return file, errors.Join(fmt.Errorf("store file %s: %w", file.Path(), err), file.Close())
	}
	file.cells = reader.Scan(cell.Range{})
	file.cells.ReadAhead = mobReadAhead
	m.open = slices.Insert(m.open, 0, file)
	return file, m.keep(openMOBFiles)
}

// keep closes all files but the latest n.
func (m *mobFiles) keep(n int) (err error) {
	for len(m.open) > n {
		last := len(m.open) - 1
		err, m.open = errors.Join(err, m.open[last].Close()), m.open[:last]
	}
	return err
}
