package cli

import (
	"cmp"
	"fmt"
	"go/doc/comment"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	helpWidth = 100
	// helpIndent is the column in which the texts of flags and commands start.
	helpIndent = 30
)

// flagGroup is a heading in the help, and the names of the flags under it.
type flagGroup struct{ title, names string }

// flagGroups holds the flags that commands share. Any other flag comes first, as the command's own.
func flagGroups() []flagGroup {
	return []flagGroup{
		{"Choosing cells", cellFlagNames + " authorizations since-file overlap"},
		{"Reading around the region servers", "direct snapshot rootdir"},
		{"Writing", "bulkload hfile-output verify"},
		{"The other cluster", peerFlagNames + " peer.direct peer.snapshot peer.rootdir peer.export"},
		{"Running", "dry-run allow resume timeout rate work-dir"},
		{"Tuning", "parallel split-size memory map-output-codec checkpoint"},
		{"Running on other machines", "engine workers plan-dir image secret-dir"},
		{"Finding the cluster", "zk bootstrap conf define keytab principal rpc-compression"},
		{"Output", "json quiet verbose metrics-file help"},
	}
}

// Commands returns hbmr's root command, to describe it and not to run it.
func Commands() *cobra.Command { return newRoot(&app{}) }

// addGroup adds commands that the help lists under one heading.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

func printHelp(command *cobra.Command, _ []string) {
	command.InheritedFlags() // this adds them to Flags
	fmt.Fprint(command.OutOrStdout(), Help(command, command.Flags()))
}

// Help returns a command's help, with the given ones of its flags.
func Help(command *cobra.Command, flags *pflag.FlagSet) string {
	var help strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&help, "\n%s:\n%s\n", title, strings.TrimSuffix(body, "\n"))
		}
	}
	help.WriteString(wrap(command.Short, 0))
	section("Examples", command.Example)
	synopsis := synopsisOf(command)
	section("Usage", "  "+synopsis+" [flags]")
	if command.Long != "" {
		help.WriteString("\n" + wrap(command.Long, 0))
	}
	for _, group := range slices.Concat(command.Groups(), []*cobra.Group{{}}) {
		var list string
		for _, child := range command.Commands() {
			if child.GroupID == group.ID && child.IsAvailableCommand() {
				list += helpEntry(child.Name(), child.Short)
			}
		}
		section(cmp.Or(group.Title, "Commands"), list)
	}

	// A flag in the synopsis is the command's own, whatever its name means elsewhere.
	inSynopsis, entries := regexp.MustCompile(`--[\w.-]+`).FindAllString(synopsis, -1), map[string]string{}
	groups, own := flagGroups(), ""
	flags.VisitAll(func(flag *pflag.Flag) {
		isShared := slices.ContainsFunc(groups, func(g flagGroup) bool { return slices.Contains(strings.Fields(g.names), flag.Name) })
		switch {
		case flag.Hidden:
		case isShared && !slices.Contains(inSynopsis, "--"+flag.Name):
			entries[flag.Name] = flagEntry(flag)
		default:
			own += flagEntry(flag)
		}
	})
	section("Flags", own)
	for _, group := range groups {
		var list string
		for name := range strings.FieldsSeq(group.names) {
			list += entries[name]
		}
		section(group.title, list)
	}
	return help.String()
}

func synopsisOf(command *cobra.Command) string {
	synopsis := strings.TrimSpace(strings.TrimSuffix(command.UseLine(), " [flags]"))
	if command.HasAvailableSubCommands() {
		return synopsis + " COMMAND"
	}
	return synopsis
}

func flagEntry(flag *pflag.Flag) string {
	term := "--" + flag.Name
	if flag.Shorthand != "" {
		term = "-" + flag.Shorthand + ", " + term
	}
	value, text := pflag.UnquoteUsage(flag)
	if flag.NoOptDefVal == "" {
		term += " " + value
	}
	// Some texts name the value only to give it that name.
	text = strings.NewReplacer(" ("+value+")", "", ", as "+value, "", "("+value+", ", "(").Replace(text)
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
		text += " (default " + flag.DefValue + ")"
	}
	return helpEntry(term, text)
}

func helpEntry(term, text string) string {
	term, text = "  "+term, wrap(text, helpIndent)
	if len(term)+2 > helpIndent || text == "" {
		return term + "\n" + text
	}
	return term + text[len(term):]
}

// wrap fills paragraphs to the help's width, and keeps indented lines as they are.
func wrap(text string, indent int) string {
	printer := comment.Printer{TextPrefix: strings.Repeat(" ", indent), TextWidth: helpWidth - indent}
	return string(printer.Text(new(comment.Parser).Parse(text)))
}
