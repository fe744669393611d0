package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/storage"
)

func newHFile(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "hfile",
		Short: "Describe, print or check HFiles, with no cluster",
		Long:  "Each FILE is a path, a URL or a glob. A glob leaves out names that start with . or _.",
		Example: `  hbmr hfile info ./out/d/0a1b
  hbmr hfile check './out/*/*'`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("choose info, dump or check") },
	}
	command.AddCommand(newHFileInfo(a), newHFileDump(a), newHFileCheck(a))
	return command
}

// matchFiles returns the paths that the arguments name. Each must name at least one.
func matchFiles(ctx context.Context, a *app, args []string) ([]storage.Path, error) {
	var paths []storage.Path
	for _, arg := range args {
		pattern, err := a.files.Resolve(arg)
		if err != nil {
			return nil, usage(err)
		}
		matches, err := pattern.Match(ctx)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			if match.IsDir() {
				return nil, fmt.Errorf("%s is a folder: name its files, as in '%s'", match.Path, pattern.Join("*"))
			}
			paths = append(paths, match.Path)
		}
	}
	return paths, nil
}

func withFile(ctx context.Context, path storage.Path, use func(*storage.File) error) error {
	file, err := path.Open(ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

func withHFile(ctx context.Context, path storage.Path, use func(*hfile.Reader) error) error {
	return withFile(ctx, path, func(file *storage.File) error {
		reader, err := hfile.Open(file, file.Size())
		if err != nil {
			return err
		}
		return use(reader)
	})
}

// fileOutcome is the part of a file's result that info and check have in common.
type fileOutcome struct {
	File  string `json:"file"`
	Error string `json:"error,omitempty"`
}

// fileFailures reports each file that fails, so that a command can go on to the next.
type fileFailures struct {
	app           *app
	failed, total int
}

func (f *fileFailures) note(path storage.Path, err error) fileOutcome {
	outcome := fileOutcome{File: path.String()}
	if f.total++; err != nil {
		f.failed++
		outcome.Error = err.Error()
		f.app.console.print(fmt.Sprintf("hbmr: %s: %s\n", path, err))
	}
	return outcome
}

func (f *fileFailures) err(what string) error {
	if f.failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d files %s", f.failed, f.total, what)
}

func newHFileCheck(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE...",
		Short: "Read HFiles in full and name each bad one",
		Long: `Read HFiles in full. Verify checksums, the order of cells, the index, the Bloom filters,
the counts and the time range. Each file that is damaged or cannot be checked is named, and the exit code is 1.`,
		Example: `  hbmr hfile check 'hdfs://namenode/hbase/data/shop/orders/*/d/*'`,
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(command *cobra.Command, args []string) error { return checkHFiles(command.Context(), a, args) },
	}
}

func checkHFiles(ctx context.Context, a *app, args []string) error {
	paths, err := matchFiles(ctx, a, args)
	if err != nil {
		return err
	}
	type checked struct {
		fileOutcome
		Cells int64 `json:"cells"`
	}
	var results []checked
	failures := fileFailures{app: a}
	for _, path := range paths {
		var cells int64
		err := withHFile(ctx, path, func(reader *hfile.Reader) error {
			cells = reader.Info().Cells
			return reader.Check()
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		results = append(results, checked{failures.note(path, err), cells})
	}
	return errors.Join(failures.err("failed the check"), a.result(results, func(out io.Writer) {
		for _, result := range results {
			if result.Error == "" {
				fmt.Fprintf(out, "%s: ok, %d cells\n", result.File, result.Cells)
			}
		}
	}))
}

func newHFileDump(a *app) *cobra.Command {
	var start, stop []byte
	command := &cobra.Command{
		Use:   "dump FILE...",
		Short: "Print the cells of HFiles, one a line",
		Long: `Print the cells of HFiles as they are stored, delete markers too, one file after another.

A line has seven fields, with tabs between them: row, family:qualifier, timestamp, type, sequence id,
value and tags. Each tag is TYPE=PAYLOAD, with commas between them. A backslash, a comma in a tag and any
byte that is not printable ASCII appear as \xHH.`,
		Example: `  hbmr hfile dump ./out/d/* --startrow 'user\x00' --stoprow 'user\x01' | cut -f 1,2,6`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			a.stdoutIsData = true
			rows, err := rowRange(start, stop)
			if err != nil {
				return usage(err)
			}
			return dumpHFiles(command.Context(), a, args, rows)
		},
	}
	command.Flags().Func("startrow", "the first row, with any byte as \\xHH (`KEY`)", func(text string) (err error) {
		start, err = parseKey(text)
		return err
	})
	command.Flags().Func("stoprow", "the row to stop before (`KEY`)", func(text string) (err error) {
		stop, err = parseKey(text)
		return err
	})
	return command
}

func dumpHFiles(ctx context.Context, a *app, args []string, rows cell.Range) error {
	paths, err := matchFiles(ctx, a, args)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(a.Out, 64<<10) // it keeps the first error for Flush
	var line []byte
	for _, path := range paths {
		err := withHFile(ctx, path, func(reader *hfile.Reader) error {
			scanner := reader.Scan(rows)
			for scanner.Next() {
				line = appendCellLine(line[:0], scanner.Cell(), scanner.SequenceID())
				if _, err := out.Write(line); err != nil {
					break
				}
			}
			return scanner.Err()
		})
		if err := out.Flush(); err != nil {
			return fmt.Errorf("print the cells: %w", err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func appendCellLine(line []byte, c cell.Cell, sequenceID int64) []byte {
	line = append(cell.AppendEscaped(line, c.Row()), '\t')
	line = append(cell.AppendEscaped(line, c.Family()), ':')
	line = append(cell.AppendEscaped(line, c.Qualifier()), '\t')
	line = append(strconv.AppendInt(line, c.Timestamp(), 10), '\t')
	line = append(append(line, c.Type().String()...), '\t')
	line = append(strconv.AppendInt(line, sequenceID, 10), '\t')
	line = append(cell.AppendEscaped(line, c.Value()), '\t')
	separator := ""
	for kind, payload := range c.Tags().All() {
		line = append(strconv.AppendInt(append(line, separator...), int64(kind), 10), '=')
		for i, b := range payload {
			if b == ',' {
				line = append(line, `\x2C`...)
			} else {
				line = cell.AppendEscaped(line, payload[i:i+1])
			}
		}
		separator = ","
	}
	return append(line, '\n')
}
