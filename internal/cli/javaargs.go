package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Flag annotations.
const (
	// firstWins marks a flag whose repeats Java ignores.
	firstWins = "first-wins"
	// unused marks a flag that only tunes the Java tool.
	unused = "unused"
)

// driverClass is Java's launcher, whose first argument names the tool.
const driverClass = "org.apache.hadoop.hbase.mapreduce.Driver"

// normalize rewrites a Java tool's command line for cobra: a class name in any
// case, or hbase's "snapshot export", as the command, long options after one
// dash, and negative numbers as positionals.
func normalize(root *cobra.Command, args []string) []string {
	if len(args) > 0 && strings.HasPrefix(args[0], "__") { // shell completion
		return args
	}
	if len(args) == 2 && args[0] == "help" {
		if topic := subcommand(root, args[1]); topic != nil {
			return []string{"help", topic.Name()}
		}
	}
	command := root
	var path, options, positionals []string
	seen := map[*pflag.Flag]bool{}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		_, notNumber := strconv.ParseInt(arg, 10, 64)
		switch {
		case arg == "--":
			positionals, args = append(positionals, args...), nil
		case strings.HasPrefix(arg, "-") && arg != "-" && notNumber != nil:
			option, flag, needsValue := spellOption(command, arg)
			words := []string{option}
			if needsValue && len(args) == 0 {
				return slices.Concat(path, options, words) // for cobra to complain about
			} else if needsValue {
				words, args = append(words, args[0]), args[1:]
			}
			if !seen[flag] {
				options = append(options, words...)
			}
			seen[flag] = flag != nil && flag.Annotations[firstWins] != nil
		case len(path)+len(positionals) == 0 && arg == driverClass:
		case len(path)+len(positionals) == 0 && arg == "snapshot" && len(args) > 0 && args[0] == "export":
			args = slices.Concat([]string{"exportsnapshot"}, args[1:])
		case len(positionals) == 0 && subcommand(command, arg) != nil:
			command = subcommand(command, arg)
			path = append(path, command.Name())
		default:
			positionals = append(positionals, arg)
		}
	}
	if len(positionals) > 0 && !command.HasSubCommands() {
		options = append(options, "--")
	}
	// Given nil, cobra would read the process's own arguments.
	return append([]string{}, slices.Concat(path, options, positionals)...)
}

// subcommand finds a child by its name or alias, with or without a Java package before it.
func subcommand(parent *cobra.Command, word string) *cobra.Command {
	if strings.HasPrefix(word, "org.apache.hadoop.hbase.") {
		word = word[strings.LastIndexByte(word, '.')+1:]
	}
	matches := func(name string) bool { return strings.EqualFold(name, word) }
	for _, child := range parent.Commands() {
		if matches(child.Name()) || slices.ContainsFunc(child.Aliases, matches) {
			return child
		}
	}
	return nil
}

// spellOption returns an option as pflag expects it, its flag if the command
// has one, and whether the next argument is its value.
func spellOption(command *cobra.Command, arg string) (option string, flag *pflag.Flag, needsValue bool) {
	bare := strings.TrimPrefix(arg[1:], "-")
	name, _, hasValue := strings.Cut(bare, "=")
	if flag = command.Flag(name); flag != nil {
		return "--" + bare, flag, !hasValue && flag.NoOptDefVal == ""
	}
	if strings.HasPrefix(bare, "D") {
		return "-" + bare, nil, bare == "D"
	}
	if len(bare) == 1 {
		flag = command.Flags().ShorthandLookup(bare)
		return arg, flag, flag != nil && flag.NoOptDefVal == ""
	}
	if name == "help" {
		return "--help", nil, false
	}
	return arg, nil, false
}

// unusedFlags accepts options with a value that only tune the Java tool.
func unusedFlags(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.String(name, "", "accepted for the Java tool's scripts")
		flag := flags.Lookup(name)
		flag.Hidden, flag.Annotations = true, map[string][]string{unused: {}}
	}
}

// unusedSwitches is unusedFlags for options without a value.
func unusedSwitches(flags *pflag.FlagSet, names ...string) {
	unusedFlags(flags, names...)
	for _, name := range names {
		flags.Lookup(name).NoOptDefVal = "true"
	}
}
