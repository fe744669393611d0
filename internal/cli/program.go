package cli

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// programCommand runs a user's job. It may be left out of the command line.
const programCommand = "run"

// Program is a user's job, which takes the place of hbmr's tools under the root command.
type Program struct {
	// Usage is the program's name and its arguments.
	Usage, Help string
	Flags       *flag.FlagSet
	Job         func(context.Context, *Session) error

	// parsed says that Flags have their values. A process can read its job's
	// command line again, and a flag that gathers a list must not see that.
	parsed bool
}

// Run is the function [Run] for the program.
func (p *Program) Run(ctx context.Context, args []string, streams Streams) int {
	return run(ctx, args, streams, p)
}

// install gives the root the program's name, and a command for its job.
func (p *Program) install(a *app, root *cobra.Command) {
	name, arguments, _ := strings.Cut(strings.TrimSpace(p.Usage), " ")
	name = cmp.Or(name, "job")
	root.Use, root.Short, root.Long, root.Example, root.Version = name, p.Help, "", "", ""
	s := &Session{Name: name, a: a}
	command := &cobra.Command{
		Use: programCommand + " " + arguments, Short: "Run the job; the word may be left out", Long: p.Help,
		Args: argumentsOf(arguments),
		RunE: func(command *cobra.Command, args []string) (err error) {
			defer s.close()
			s.Args = args
			if s.Settings, err = s.job.settings(a); err != nil {
				return err
			}
			return p.Job(command.Context(), s)
		},
	}
	s.register(command)
	root.AddCommand(command)
	if p.Flags == nil {
		return
	}
	p.Flags.VisitAll(func(own *flag.Flag) {
		if command.Flag(own.Name) != nil || own.Name == "help" {
			command.Args = func(*cobra.Command, []string) error {
				return exitError{exitFailed, fmt.Errorf("the program's flag --%s is one of hbmr's; give it another name", own.Name)}
			}
			return
		}
		converted := pflag.PFlagFromGoFlag(own)
		converted.Shorthand = "" // one dash serves any flag
		if p.parsed {
			converted.Value = settled{converted.Value}
		}
		command.Flags().AddFlag(converted)
	})
}

// settled is a flag's value that stays as it is.
type settled struct{ pflag.Value }

func (settled) Set(string) error { return nil }

// withCommand puts the job's command before arguments that start with no other.
func (p *Program) withCommand(root *cobra.Command, args []string) []string {
	if p == nil || len(args) > 0 && (subcommand(root, args[0]) != nil || isCobraCommand(args[0])) {
		return args
	}
	return append([]string{programCommand}, args...)
}

// argumentsOf counts the arguments in a text such as "TABLE [COLUMN...]".
func argumentsOf(usage string) cobra.PositionalArgs {
	words, least := strings.Fields(usage), 0
	for least < len(words) && !strings.HasPrefix(words[least], "[") {
		least++
	}
	switch {
	case strings.Contains(usage, "..."):
		return cobra.MinimumNArgs(least)
	case least == len(words):
		return cobra.ExactArgs(least)
	}
	return cobra.RangeArgs(least, len(words))
}
