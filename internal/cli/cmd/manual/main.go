// Command manual makes documents from hbmr's help.
//
//	manual reference FILE    the command reference, in Markdown
//	manual package DIR       man pages and shell completions, for the packages
package main

import (
	"errors"
	"log"
	"os"

	"github.com/hbmr/hbmr/internal/cli"
)

func main() {
	err := errors.New("usage: manual reference FILE | manual package DIR")
	switch args := os.Args[1:]; {
	case len(args) != 2:
	case args[0] == "reference":
		err = os.WriteFile(args[1], []byte(reference(cli.Commands())), 0o644)
	case args[0] == "package":
		err = writePackageFiles(cli.Commands(), args[1])
	}
	if err != nil {
		log.Fatal(err)
	}
}
