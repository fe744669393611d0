package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

type journalOpener func(context.Context, storage.Path, *slog.Logger) (*journal.Journal, error)

// shard is every of-th split, from index on. The zero value is no shard.
type shard struct{ index, of int }

func (s *shard) register(flags *pflag.FlagSet) {
	flags.Func("shard", "run every N-th split, from number I on, which counts from 0 (`I/N`)", func(text string) error {
		var found bool
		if s.index, s.of, found = cutNumbers(text, "/"); !found || s.index >= s.of {
			return errors.New("write I/N, where I is from 0 to N-1")
		}
		return nil
	})
}

func newWorker(a *app) *cobra.Command {
	var own shard
	command := &cobra.Command{
		Use:   "worker DIR [--shard I/N]",
		Short: "Run splits of a planned job",
		Long: `Run the splits that standard input names, one to a line, or else a shard of the open stage.
Exit 0 means that their receipts are saved. It is harmless to run a split twice, also at once.`,
		Example: `  hbmr worker hdfs:///tmp/job1 --shard 3/20
  echo 1.17 | hbmr worker hdfs:///tmp/job1`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return a.work(command, args[0], own) },
	}
	own.register(command.Flags())
	a.registerOwnFlags(command.Flags())
	return command
}

func cutNumbers(text, separator string) (first, second int, found bool) {
	before, after, _ := strings.Cut(text, separator)
	first, firstErr := strconv.Atoi(before)
	second, secondErr := strconv.Atoi(after)
	return first, second, firstErr == nil && secondErr == nil && first >= 0 && second >= 0
}

func (a *app) work(command *cobra.Command, url string, own shard) (err error) {
	var named map[int][]int
	if own.of == 0 { // first, since the other end of a pipe may still be planning
		if named, err = readSplitNames(command.Context(), a.In); err != nil || len(named) == 0 {
			return err
		}
	}
	s, j, err := openSharedJob(a, command, url, journal.Join)
	if err != nil || j == nil {
		return err
	}
	stage, _, err := journal.Get[int](j.Context(command.Context()), stageName)
	if err != nil {
		return err
	}
	for other := range named {
		if other > stage {
			return usagef("the job is at stage %d, and has no stage %d yet", stage, other)
		}
	}
	if stage == 0 {
		return fmt.Errorf("the planning of %s has not finished; wait for it or, if it was killed, commit", s.folder)
	} else if own.of == 0 && named[stage] == nil {
		a.log.Info("the stage is over, so this worker has nothing to add")
		return nil
	}
	s.share.Choose = func(splits int) (chosen []int, _ error) {
		for index := own.index; own.of > 0 && index < splits; index += own.of {
			chosen = append(chosen, index)
		}
		if chosen = append(chosen, slices.Compact(slices.Sorted(slices.Values(named[stage])))...); len(chosen) > 0 && chosen[len(chosen)-1] >= splits {
			return nil, usagef("there is no split %s; the stage has %d", splitName(stage, chosen[len(chosen)-1]), splits)
		}
		return chosen, nil
	}
	return s.rerun(a, j, j.Options())
}

// readSplitNames returns the splits of each stage. A name is its line's last
// word, since Hadoop Streaming puts a key before it.
func readSplitNames(ctx context.Context, in io.Reader) (map[int][]int, error) {
	named, done := map[int][]int{}, make(chan error, 1)
	go func() { // a read of standard input does not end with ctx
		lines := bufio.NewScanner(in)
		for lines.Scan() {
			words := strings.Fields(lines.Text())
			if len(words) == 0 {
				continue
			}
			stage, index, found := cutNumbers(words[len(words)-1], ".")
			if !found || stage == 0 {
				done <- usagef("%.50q on standard input is not a split's name, such as 1.17", lines.Text())
				return
			}
			named[stage] = append(named[stage], index)
		}
		done <- lines.Err()
	}()
	select {
	case err := <-done:
		return named, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
