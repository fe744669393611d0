package source

import (
	"context"
	"errors"
	"io"

	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// onlyLines makes each line one field, and examines nothing.
const onlyLines TextFormat = -1

// Lines is text files, read as lines and not as cells. They are listed, cut and
// decompressed as those of a [Text] are.
type Lines struct{ text *Text }

// NewLines returns the lines of files, folders and patterns.
func NewLines(resolver *storage.Resolver, paths []storage.Path, recursive bool) (Lines, error) {
	text, err := NewText(TextOptions{Resolver: resolver, Paths: paths, Recursive: recursive, Format: onlyLines, Header: WithHeader})
	if err != nil {
		return Lines{}, err
	}
	text.families = []string{} // no header is to name them
	return Lines{text}, nil
}

// Plan lists the files, and cuts large ones at the starts of lines.
func (l Lines) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	splits, err := l.text.planFiles(ctx, settings)
	return mapreduce.Plan{Splits: splits}, err
}

// Read lends each line of a split to visit, without its end. An error names the file and the line.
func (l Lines) Read(ctx context.Context, task *mapreduce.Task, visit func(line []byte) error) error {
	var done, reported int64
	return l.text.eachInput(ctx, task.Split.Files, func(part mapreduce.FileRange, in *textInput) error {
		defer func() { done += part.End - part.Start }()
		for {
			record, err := in.records.Next()
			switch {
			case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
				return nil
			case errors.Is(err, delimited.ErrTooLong):
				return l.text.lineError(ctx, part, in.shape, in.records.Lines(), err)
			case err != nil:
				return in.shape.readError(err)
			}
			if err := visit(record.Fields[0]); err != nil {
				return l.text.lineError(ctx, part, in.shape, record.Line, err)
			}
			if reported != done+in.read {
				reported = done + in.read
				task.SetProgress(float64(reported) / float64(task.Split.Size))
			}
		}
	})
}
