package cli

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// callsOf returns the arguments of each call of hbmr in a script. Nothing is run,
// and every variable and inner command stands for 2.
func callsOf(t *testing.T, script string) (calls [][]string) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%v in:\n%s", err, script)
	}
	config := &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if name == "IFS" {
				return ""
			}
			return "2"
		}),
		CmdSubst: func(out io.Writer, _ *syntax.CmdSubst) error { _, err := io.WriteString(out, "2"); return err },
	}
	for node := range syntax.Preorder(file) {
		if call, isCall := node.(*syntax.CallExpr); isCall && len(call.Args) > 0 && call.Args[0].Lit() == "hbmr" {
			args, err := expand.Fields(config, call.Args[1:]...)
			must(t, err)
			calls = append(calls, args)
		}
	}
	return calls
}

// parseOnly reads a command line as a run does, and stops before the configuration.
func parseOnly(args []string) error {
	accepted := errors.New("accepted")
	a := &app{Out: io.Discard, Err: io.Discard, now: time.Now(), log: slog.New(slog.DiscardHandler)}
	root := newRoot(a)
	root.PersistentPreRunE = func(command *cobra.Command, args []string) error {
		if err := errors.Join(command.ValidateFlagGroups(), a.checkJavaKeys(command)); err != nil {
			return err
		} else if command.Name() == "plan" {
			return cmp.Or(parseOnly(args[1:]), accepted)
		}
		return accepted
	}
	root.SetArgs(normalize(root, args))
	if err := root.Execute(); !errors.Is(err, accepted) {
		return err
	}
	return nil
}

func wantAccepted(t *testing.T, where, script string) (calls int) {
	t.Helper()
	for _, args := range callsOf(t, script) {
		if calls++; parseOnly(args) != nil {
			t.Errorf("%s: hbmr %s: %v", where, shellLine(args), parseOnly(args))
		}
	}
	return calls
}

func TestWrongExamplesAreNoticed(t *testing.T) {
	calls := callsOf(t, `for t in $(hbmr tabels); do hbmr rowcounter "$t" --nope | cat; done
		hbmr export t; hbmr rowcounter t --sample 7; hbmr plan d -- copytable; hbmr import t d -Dimport.nope=1`)
	if len(calls) != 6 || slices.ContainsFunc(calls, func(args []string) bool { return parseOnly(args) == nil }) {
		t.Errorf("want six calls, all refused, of %q", calls)
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for commands := []*cobra.Command{Commands()}; len(commands) > 0; commands = commands[1:] {
		if command := commands[0]; !command.Hidden && wantAccepted(t, command.CommandPath(), command.Example) == 0 {
			t.Errorf("%s has no example", command.CommandPath())
		}
		commands = append(commands, commands[0].Commands()...)
	}
}

// A block marked sh, or not marked, is a script, and so are the prompts of one
// marked console. Running text may quote a part of a command, so there only the names count.
func TestCommandsInTheDocsParse(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	calls := 0
	for _, path := range append(pages, "../../README.md") {
		page, err := os.ReadFile(path)
		must(t, err)
		blocks := regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
		for _, block := range blocks.FindAllStringSubmatch(string(page), -1) {
			switch kind, text := block[1], block[2]; {
			case kind == "sh" || kind == "" && regexp.MustCompile(`(?m)^hbmr `).MatchString(text):
				calls += wantAccepted(t, path, text)
			case kind == "console":
				for _, prompt := range regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)`).FindAllStringSubmatch(text, -1) {
					calls += wantAccepted(t, path, prompt[1])
				}
			}
		}
		for _, quote := range regexp.MustCompile("`hbmr ([^`]+)`").FindAllStringSubmatch(blocks.ReplaceAllString(string(page), ""), -1) {
			wantKnownNames(t, path, quote[1])
		}
	}
	if calls < 50 {
		t.Errorf("found only %d calls in the docs", calls)
	}
}

func wantKnownNames(t *testing.T, where, quote string) {
	t.Helper()
	root, words := Commands(), strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(quote))
	root.InitDefaultCompletionCmd()
	if words[0] == strings.ToUpper(words[0]) { // such as COMMAND
		return
	}
	command, _, err := root.Find(normalize(root, words))
	if err != nil {
		t.Errorf("%s: hbmr %s: %v", where, quote, err)
		return
	}
	command.InitDefaultHelpFlag()
	for _, word := range words[:slices.Index(append(words, "--"), "--")] {
		if _, flag, _ := spellOption(command, word); strings.HasPrefix(word, "--") && flag == nil {
			t.Errorf("%s: hbmr %s: unknown flag %s", where, quote, word)
		}
	}
}
