package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// router is the sink of several outputs, which share one sort. Each row starts
// with its output's number, and no split crosses from one output to the next.
type router struct {
	outputs []openOutput
	// tree, if set, is the folder that holds each table's HFiles.
	tree *storage.Path
	// The first prepared outputs may need discarding, but for the first committed.
	prepared, committed int
}

func (r *router) Check(ctx context.Context, _ mapreduce.Traits) (mapreduce.Needs, error) {
	all := mapreduce.Needs{Sorted: true, Borders: [][]byte{}}
	if r.tree != nil {
		if err := sink.CheckTree(ctx, *r.tree); err != nil {
			return all, err
		}
	}
	var confirms []func(context.Context) error
	for i, output := range r.outputs {
		needs, err := output.sink.Check(ctx, output.traits)
		if err != nil {
			return all, err
		}
		if i > 0 {
			all.Borders = append(all.Borders, appendPart(nil, i))
		}
		if needs.Borders == nil {
			all.Open = append(all.Open, cell.PrefixRange(appendPart(nil, i)))
		}
		for _, border := range needs.Borders {
			all.Borders = append(all.Borders, append(appendPart(nil, i), border...))
		}
		if all.ShortestPiece = max(all.ShortestPiece, needs.ShortestPiece); needs.Confirm != nil {
			confirms = append(confirms, needs.Confirm)
		}
		all.Paced = all.Paced || needs.Paced
		all.Workers, all.MaxPieces = max(all.Workers, needs.Workers), cmp.Or(all.MaxPieces, needs.MaxPieces)
	}
	if confirms != nil {
		all.Confirm = func(ctx context.Context) (err error) {
			for _, confirm := range confirms {
				err = errors.Join(err, confirm(ctx))
			}
			return err
		}
	}
	return all, nil
}

func (r *router) Prepare(ctx context.Context, all mapreduce.Traits) error {
	for i, output := range r.outputs {
		r.prepared, output.traits.Order = i+1, mapreduce.Sorted
		for _, point := range all.SplitPoints {
			if row, found := bytes.CutPrefix(point, appendPart(nil, i)); found {
				output.traits.SplitPoints = append(output.traits.SplitPoints, row)
			}
		}
		if err := output.sink.Prepare(ctx, output.traits); err != nil {
			return err
		}
	}
	return nil
}

// route returns a split's output, and the split as that output sees it.
func route(split mapreduce.Split) (output int, _ mapreduce.Split) {
	if len(split.Keys.Start) >= partSize {
		output = int(binary.BigEndian.Uint16(split.Keys.Start))
	}
	split.Keys = withoutPrefix(appendPart(nil, output), split.Keys)
	return output, split
}

func (r *router) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	own := *task
	var output int
	output, own.Split = route(task.Split)
	writer, err := r.outputs[output].sink.Open(ctx, &own)
	return &routedWriter{Writer: writer}, err
}

func (r *router) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	byOutput := make([][]mapreduce.Receipt, len(r.outputs))
	for _, receipt := range receipts {
		var output int
		output, receipt.Split = route(receipt.Split)
		byOutput[output] = append(byOutput[output], receipt)
	}
	for ; r.committed < len(r.outputs); r.committed++ {
		output := r.outputs[r.committed]
		if err := output.sink.Commit(ctx, byOutput[r.committed]); err != nil && r.committed > 0 {
			return fmt.Errorf("%w; the outputs before %s are complete", err, output.name)
		} else if err != nil {
			return err
		}
	}
	if r.tree == nil {
		return nil
	}
	return sink.FinishTree(ctx, *r.tree)
}

func (r *router) Discard(ctx context.Context) (err error) {
	for i := r.committed; i < r.prepared; i++ {
		err = errors.Join(err, r.outputs[i].sink.Discard(ctx))
	}
	return err
}

// routedWriter takes the output's number off each row.
type routedWriter struct {
	mapreduce.Writer
	cells cell.Block
}

func (w *routedWriter) Write(batch cell.Batch) error {
	w.cells = w.cells[:0]
	for c := range batch.Cells.Cells() {
		fields := c.Fields()
		fields.Row = fields.Row[partSize:]
		w.cells = w.cells.Append(&fields)
	}
	return w.Writer.Write(cell.Batch{Cells: w.cells, Partial: batch.Partial})
}
