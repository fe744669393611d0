package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/hbase"
)

// completionPatience is how long a press of Tab waits for a cluster.
const completionPatience = 1500 * time.Millisecond

// addCompletions has the shell complete a table's name wherever a command's help
// calls for one. Cobra keeps the flags' functions for as long as the process
// lives, so this is only for a process that has been asked for completions.
func (a *app) addCompletions(root *cobra.Command) {
	for _, command := range root.Commands() {
		if command.ValidArgsFunction == nil && !command.HasSubCommands() {
			command.ValidArgsFunction = a.completeArgument
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if value, _ := pflag.UnquoteUsage(flag); value == "TABLE" {
				_ = command.RegisterFlagCompletionFunc(flag.Name, a.completeTable) // only an unknown flag fails
			}
		})
	}
}

func (a *app) completeArgument(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	synopsis, _, _ := strings.Cut(command.Use, "--")
	names := strings.Fields(synopsis)[1:]
	if len(args) >= len(names) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	name, prefix := strings.Trim(names[len(args)], "[]"), ""
	if name == "OTHER" {
		prefix = "peer."
	}
	switch flags := command.Flags(); {
	case !slices.Contains([]string{"TABLE", "TABLES", "OTHER", "SOURCE", "TARGET", "MAPPINGS"}, name) || isSet(flags, prefix+"export"):
		return nil, cobra.ShellCompDirectiveDefault
	case isSet(flags, prefix+"snapshot"):
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeTable(command, args, typed)
}

// completeTable offers nothing, and says nothing, if no cluster answers at once.
func (a *app) completeTable(command *cobra.Command, _ []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Root().Context(), completionPatience)
	defer cancel()
	found := make(chan []cobra.Completion, 1)
	go func() { found <- a.tablesStartingWith(ctx, typed) }() // a login does not end with ctx
	select {
	case names = <-found:
	case <-ctx.Done():
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) tablesStartingWith(ctx context.Context, typed string) (names []cobra.Completion) {
	config, err := a.cluster.load()
	if err != nil {
		return nil
	}
	config.Set("hbase.client.retries.number", "0")
	client, err := hbase.Connect(ctx, config, nil)
	if err != nil {
		return nil
	}
	defer client.Close()
	tables, _ := client.Tables(ctx)
	for _, table := range tables {
		if strings.HasPrefix(table.String(), typed) {
			names = append(names, table.String())
		}
	}
	return names
}
