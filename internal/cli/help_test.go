package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestHelpOpensWithExamplesAndListsEachFlagOnce(t *testing.T) {
	for _, command := range Commands().Commands() {
		if command.Hidden {
			continue
		}
		help := hbmr(t, nil, command.Name(), "--help").want(t, 0).stdout
		if !strings.HasPrefix(help, command.Short+"\n\nExamples:\n  ") {
			t.Errorf("the help of %s opens with: %.200s", command.Name(), help)
		}
		command.InheritedFlags()
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			entries := regexp.MustCompile(`(?m)^  (-\w, )?--`+regexp.QuoteMeta(flag.Name)+`( [^ \n]+)?(?:  |$)`).FindAllStringSubmatch(help, -1)
			if flag.Hidden != (len(entries) == 0) || len(entries) > 1 {
				t.Errorf("the help of %s lists --%s %d times", command.Name(), flag.Name, len(entries))
			} else if !flag.Hidden && entries[0][2] != strings.ToUpper(entries[0][2]) {
				t.Errorf("the help of %s gives the value of --%s no name", command.Name(), flag.Name)
			}
		})
	}
}

func TestGroupsNameOnlyFlagsThatExist(t *testing.T) {
	root := Commands()
	root.InitDefaultHelpFlag()
	for _, group := range flagGroups() {
		for name := range strings.FieldsSeq(group.names) {
			if !slices.ContainsFunc(append(root.Commands(), root), func(c *cobra.Command) bool { return c.Flag(name) != nil }) {
				t.Errorf("no command has --%s, of the group %s", name, group.title)
			}
		}
	}
}
