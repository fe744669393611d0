package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/hfile"
)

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
