package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// commandLine is a command line that has been normalized and accepted.
type commandLine struct {
	path        []string
	options     []option
	positionals []string
}

// option is a flag with its value.
type option struct {
	// name is the flag's long name, or -D and a key.
	name, value string
	words       []string
}

func parseCommandLine(command *cobra.Command, args []string) (line commandLine) {
	depth := len(strings.Fields(command.CommandPath())) - 1
	for line.path, args = args[:depth], args[depth:]; len(args) > 0 && args[0] != "--"; {
		spelled, flag, needsValue := spellOption(command, args[0])
		o := option{words: args[:1]}
		if o.name, o.value, _ = strings.Cut(strings.TrimPrefix(spelled, "--"), "="); needsValue {
			o.words, o.value = args[:2], args[1]
		}
		if flag == nil && len(spelled) > 1 { // a shorthand, with its value attached or not
			if flag = command.Flags().ShorthandLookup(spelled[1:2]); !needsValue {
				o.value = strings.TrimPrefix(spelled[2:], "=")
			}
		}
		if flag != nil {
			o.name = flag.Name
		}
		if o.name == "define" {
			key, value, _ := strings.Cut(o.value, "=")
			o.name, o.value = "-D"+strings.TrimSpace(key), value
		}
		line.options, args = append(line.options, o), args[len(o.words):]
	}
	if len(args) > 0 {
		line.positionals = args[1:]
	}
	return line
}

// with returns the line with more options, which come last and so win.
func (l commandLine) with(options ...option) commandLine {
	l.options = slices.Concat(l.options, options)
	return l
}

// without returns the line less the options that match.
func (l commandLine) without(match func(option) bool) commandLine {
	l.options = slices.DeleteFunc(slices.Clone(l.options), match)
	return l
}

func (l commandLine) has(name string) bool {
	return slices.ContainsFunc(l.options, func(o option) bool { return o.name == name })
}

func (l commandLine) words() []string {
	var options []string
	for _, o := range l.options {
		options = append(options, o.words...)
	}
	if slices.ContainsFunc(l.positionals, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		return slices.Concat(l.path, options, []string{"--"}, l.positionals)
	}
	return slices.Concat(l.path, l.positionals, options)
}

// shellLine returns words as a POSIX shell reads them back.
func shellLine(words []string) string {
	plain := regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plain.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
