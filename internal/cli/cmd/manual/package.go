package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/internal/cli"
)

// writePackageFiles fills the folders man and completions in dir afresh.
func writePackageFiles(root *cobra.Command, dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.RemoveAll(man), os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	for _, command := range documented(root) {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(manPage(command))
		if err := errors.Join(err, packer.Close(), os.WriteFile(filepath.Join(man, pageName(command)+".1.gz"), packed.Bytes(), 0o644)); err != nil {
			return err
		}
	}
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(completions, "hbmr.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_hbmr")),
		root.GenFishCompletionFile(filepath.Join(completions, "hbmr.fish"), true),
	)
}

// manPage shows the help as it is. Cobra's own pages would read its \xHH and * as Markdown, and mix the groups of flags.
func manPage(command *cobra.Command) []byte {
	var related []string
	for _, other := range documented(command.Root()) {
		if other == command.Parent() || other.Parent() == command {
			related = append(related, "**"+pageName(other)+"**(1)")
		}
	}
	command.InheritedFlags() // this adds them to Flags
	_, help, _ := strings.Cut(cli.Help(command, command.Flags()), "\n\n")
	return md2man.Render(fmt.Appendf(nil, "%% %q \"1\" \"\" \"hbmr\" \"hbmr manual\"\n# NAME\n%s - %s\n\n# DESCRIPTION\n```\n%s```\n\n# SEE ALSO\n%s\n",
		strings.ToUpper(pageName(command)), pageName(command), command.Short, help, strings.Join(related, ", ")))
}
