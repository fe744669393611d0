package source

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/mapreduce"
)

// Read emits the cells of a split's good lines, and sets the bad ones aside.
func (t *Text) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) (err error) {
	r := textReading{Text: t, task: task, batcher: cell.Batcher{Emit: emit, Cells: make(cell.Block, 0, cell.BatchSize*5/4)}}
	r.rejected.index = task.Index
	t.rejects.count(task.Index, 0)
	err = t.eachInput(ctx, task.Split.Files, func(part mapreduce.FileRange, in *textInput) error { return r.readPart(ctx, part, in) })
	if err == nil {
		err = r.batcher.Flush()
	}
	task.Note, err = r.rejected.finish(err)
	return err
}

// textReading is one attempt at a split.
type textReading struct {
	*Text
	task     *mapreduce.Task
	batcher  cell.Batcher
	rejected splitRejects
	done     int64 // bytes of earlier parts
}

func (r *textReading) readPart(ctx context.Context, part mapreduce.FileRange, in *textInput) error {
	shape, preamble := in.shape, 0
	if shape.layout == nil {
		return nil
	}
	if part.Start == 0 {
		preamble = shape.preambleSize
	}
	lines := newTextLines(&r.options, shape)
	var good, skipped int64
	for {
		record, err := in.records.Next()
		if err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
			break
		}
		if errors.Is(err, delimited.ErrTooLong) {
			return r.lineError(ctx, part, shape, in.records.Lines(), err)
		} else if err != nil {
			return shape.readError(err)
		}
		if preamble > 0 {
			preamble, skipped = preamble-len(record.Raw), skipped+1
			continue
		}
		if r.batcher.Cells, err = lines.append(r.batcher.Cells, record); err == nil {
			good++
			if err := r.batcher.EndRow(); err != nil {
				return err
			}
			if len(r.batcher.Cells) == 0 && r.task.Split.Size > 0 {
				r.task.SetProgress(float64(r.done+in.read) / float64(r.task.Split.Size))
			}
		} else if errors.Is(err, errNotData) {
			skipped++
		} else if err := r.reject(ctx, part, shape, record, err); err != nil {
			return err
		}
	}
	r.done += part.End - part.Start
	r.task.Counters.Add(mapreduce.Group, SkippedLines, skipped)
	r.rejected.endPart(shape, part.Start == 0, in.records.Lines(), good)
	return nil
}

// reject sets a bad line aside, unless it must end the job.
func (r *textReading) reject(ctx context.Context, part mapreduce.FileRange, shape *textShape, record *delimited.Record, fault error) error {
	if err := context.Cause(ctx); err != nil { // no batch may come to notice it
		return err
	}
	if _, fatal := errors.AsType[fatalLineError](fault); fatal || r.options.MaxBadLines == 0 {
		return r.lineError(ctx, part, shape, record.Line, fault)
	}
	total, err := r.rejects.add(ctx, &r.rejected, record, fault)
	if err == nil && total > r.options.MaxBadLines {
		err = r.tooManyBad(r.lineError(ctx, part, shape, record.Line, fault))
	}
	return err
}

// lineError names a part's line by its number in the file. The splits before
// it may not have been read, so it counts their lines now.
func (t *Text) lineError(ctx context.Context, part mapreduce.FileRange, shape *textShape, linesBefore int64, fault error) error {
	if part.Start > 0 {
		earlier, err := t.countLines(ctx, part)
		if err != nil {
			return fmt.Errorf("%s, line %d from byte %d: %w", shape.name(), linesBefore+1, part.Start, fault)
		}
		linesBefore += earlier
	}
	return fmt.Errorf("%s, line %d: %w", shape.name(), linesBefore+1, fault)
}

// countLines returns the number of lines before a part.
func (t *Text) countLines(ctx context.Context, part mapreduce.FileRange) (int64, error) {
	file, err := openFile(ctx, t.options.Resolver, part)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	stream := file.Stream(0, part.Start)
	defer stream.Close()
	var lines delimited.Reader
	lines.Reset(stream, delimited.Dialect{Separator: '\n'})
	for err == nil {
		_, err = lines.Next()
	}
	if err != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return 0, err
	}
	return lines.Lines(), nil
}
