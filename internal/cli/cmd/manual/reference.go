package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/internal/cli"
)

// documented returns a command and all that its help leads to.
func documented(command *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{command}
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			commands = append(commands, documented(child)...)
		}
	}
	return commands
}

// pageName is a command's man page, and its anchor in the reference.
func pageName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

func reference(root *cobra.Command) string {
	var links []string
	var sections strings.Builder
	for _, command := range documented(root) {
		links = append(links, fmt.Sprintf("[%s](#%s)", strings.TrimPrefix(command.CommandPath(), "hbmr "), pageName(command)))
		fmt.Fprintf(&sections, "\n## %s\n\n```text\n%s```\n", command.CommandPath(), cli.Help(command, command.LocalFlags()))
	}
	return "# Command reference\n\n" +
		"Each command's help, as `make reference` writes it. Every command also takes the flags of [hbmr](#hbmr) itself.\n\n" +
		strings.Join(links[1:], ", ") + "\n" + sections.String()
}
