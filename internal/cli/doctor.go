package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/doctor"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

func newDoctor(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor [TABLE]",
		Short: "Check that this machine can reach a cluster, and what it may do there",
		Long: `Check the configuration, ZooKeeper, the login, each server's name and port, rights and the file system,
and say whether --direct and --bulkload will work for TABLE, or else for the first table.
It changes no table. It exits with 1 if a check has failed; "no" only marks what a job can do without.`,
		Example: `  hbmr doctor
  hbmr doctor shop:orders --conf /etc/hbase/conf --keytab backup.keytab`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return examine(command.Context(), a, args) },
	}
	a.acceptKeys(command, javaKeys{used: sink.HFileKeys()})
	return command
}

func examine(ctx context.Context, a *app, args []string) error {
	options := doctor.Options{
		Config: a.config, Files: a.files, Log: a.log,
		Connect: func(ctx context.Context) (*hbase.Client, error) { return a.connect(ctx, a.config) },
		FindRoot: func(ctx context.Context, client *hbase.Client) (storage.Path, error) {
			return clusterRoot(ctx, client, a.files, "")
		},
	}
	if len(args) > 0 {
		table, err := tableArgument(args[0])
		if err != nil {
			return err
		}
		options.Table = &table
	}
	findings := append([]doctor.Finding{machine()}, doctor.Run(ctx, options)...)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	var failure error
	for _, finding := range findings {
		if finding.Status == doctor.Failed && failure == nil {
			failure = fmt.Errorf("the %s check failed: %s", finding.Check, finding.Detail)
		}
	}
	return cmp.Or(a.result(findings, func(out io.Writer) {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		for _, finding := range findings {
			fmt.Fprintf(table, "%s\t%s\t%s\n", finding.Status, finding.Check, finding.Detail)
		}
		_ = table.Flush() // out keeps the error
	}), failure)
}

// machine says what the defaults follow.
func machine() doctor.Finding {
	memory := "no memory limit"
	if limit := memoryLimit(); limit > 0 {
		memory = "a memory limit of " + byteSize(limit)
	}
	return doctor.Finding{Check: "machine", Status: doctor.OK, Detail: fmt.Sprintf("processors: %d, and %s", runtime.GOMAXPROCS(0), memory)}
}
