package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

func newTables(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "tables [PATTERN]",
		Short: "List tables, one a line",
		Long:  "List the tables whose whole name matches PATTERN, a regular expression as in the HBase shell.",
		Example: `  hbmr tables
  for t in $(hbmr tables 'shop:.*'); do echo "$t $(hbmr rowcounter -q "$t")"; done`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			pattern := ".*"
			if len(args) > 0 {
				pattern = args[0]
			}
			return listTables(command, a, pattern)
		},
	}
}

func listTables(command *cobra.Command, a *app, pattern string) error {
	// As a regular expression, 'shop:*' would quietly match no table.
	if regexp.MustCompile(`(^|[\w:-])\*`).MatchString(pattern) {
		return usagef("the pattern is a regular expression: write '.*' for any text, as in '%s'", strings.ReplaceAll(strings.ReplaceAll(pattern, ".*", "*"), "*", ".*"))
	}
	wanted, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return usage(err)
	}
	client, err := a.connect(command.Context(), a.config)
	if err != nil {
		return err
	}
	tables, err := client.Tables(command.Context())
	if err != nil {
		return err
	}
	names := []string{}
	for _, table := range tables {
		if wanted.MatchString(table.String()) || wanted.MatchString(table.Namespace+":"+table.Qualifier) {
			names = append(names, table.String())
		}
	}
	if len(names) == 0 && !strings.Contains(pattern, ".*") {
		a.log.Info(fmt.Sprintf("no table's whole name matches; write '.*' for any text, as in '%s.*'", pattern))
	}
	return a.result(names, func(out io.Writer) {
		for _, name := range names {
			fmt.Fprintln(out, name)
		}
	})
}
