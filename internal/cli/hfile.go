package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/storage"
)

func newHFile(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "hfile",
		Short: "Describe, print or check HFiles, with no cluster",
		Long:  "Each FILE is a path, a URL or a glob. A glob leaves out names that start with . or _.",
		Example: `  hbmr hfile info ./out/d/0a1b
  hbmr hfile check './out/*/*'`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("choose info, dump or check") },
	}
	command.AddCommand(newHFileInfo(a), newHFileDump(a), newHFileCheck(a))
	return command
}

// matchFiles returns the paths that the arguments name. Each must name at least one.
func matchFiles(ctx context.Context, a *app, args []string) ([]storage.Path, error) {
	var paths []storage.Path
	for _, arg := range args {
		pattern, err := a.files.Resolve(arg)
		if err != nil {
			return nil, usage(err)
		}
		matches, err := pattern.Match(ctx)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			if match.IsDir() {
				return nil, fmt.Errorf("%s is a folder: name its files, as in '%s'", match.Path, pattern.Join("*"))
			}
			paths = append(paths, match.Path)
		}
	}
	return paths, nil
}

func withFile(ctx context.Context, path storage.Path, use func(*storage.File) error) error {
	file, err := path.Open(ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

func withHFile(ctx context.Context, path storage.Path, use func(*hfile.Reader) error) error {
	return withFile(ctx, path, func(file *storage.File) error {
		reader, err := hfile.Open(file, file.Size())
		if err != nil {
			return err
		}
		return use(reader)
	})
}

// fileOutcome is the part of a file's result that info and check have in common.
type fileOutcome struct {
	File  string `json:"file"`
	Error string `json:"error,omitempty"`
}

// fileFailures reports each file that fails, so that a command can go on to the next.
type fileFailures struct {
	app           *app
	failed, total int
}

func (f *fileFailures) note(path storage.Path, err error) fileOutcome {
	outcome := fileOutcome{File: path.String()}
	if f.total++; err != nil {
		f.failed++
		outcome.Error = err.Error()
		f.app.console.print(fmt.Sprintf("hbmr: %s: %s\n", path, err))
	}
	return outcome
}

func (f *fileFailures) err(what string) error {
	if f.failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d files %s", f.failed, f.total, what)
}
