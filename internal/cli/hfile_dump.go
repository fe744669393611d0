package cli

import (
	"bufio"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
)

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
	rowFlags(command.Flags(), &start, &stop)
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
