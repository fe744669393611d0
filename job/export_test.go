package job

import (
	"context"
	"strings"

	"github.com/hbmr/hbmr/internal/cli"
)

// RunWithMaxRow runs a job under another limit than MaxRow, and returns all that it printed.
func RunWithMaxRow(ctx context.Context, j Job, maxRow int, args ...string) string {
	var output strings.Builder
	program := Program{Usage: "test", Define: func([]string) (Job, error) { return j, nil }}
	program.command(maxRow).Run(ctx, args, cli.Streams{Out: &output, Err: &output})
	return output.String()
}
