// Package job makes a program of your own mappers and reducers. It runs on the
// engine of hbmr's tools, and has their flags, progress, counters and exit codes.
//
//	inputs → Map → [Combine → sort → Reduce] → sort → outputs
//
// Four rules hold for every job:
//
//   - Your functions run concurrently, and perhaps more than once for a record,
//     in one process or in many. They should act only through their [Task].
//   - The bytes that they receive are lent until they return, and must not be
//     changed. A Task copies what it is given.
//   - Nothing reaches an output until every mapper and reducer has succeeded, unless
//     the job sets [Job.Stream]. An error or a panic fails the job, and names the record.
//   - Cells may be written in any order. Of two with equal keys the later wins:
//     by input, by the place in that input, and then by the order of the calls.
package job

import (
	"context"
	"flag"
	"io"

	"github.com/hbmr/hbmr/internal/cli"
)

// Program is a command line that defines a job.
type Program struct {
	// Usage is the program's name and its arguments, as in "index TABLE INDEX".
	// An argument in brackets is optional, and one that ends with ... may repeat.
	Usage string
	// Help says what the program does.
	Help string
	// Flags, if set, are accepted beside hbmr's own.
	Flags *flag.FlagSet
	// Define returns the job, once the flags have been parsed. It runs again in
	// each process that takes part, so it must depend on the command line alone.
	// Its error counts as wrong usage.
	Define func(args []string) (Job, error)
}

// Job says what to read, what to do with it and where to write.
type Job struct {
	// Inputs each have a mapper of their own. There must be at least one.
	Inputs []Input
	// Lookups and Outputs list all that the job's tasks use.
	Lookups []*Lookup
	Outputs []*Output

	// Reduce, if set, is called once for each key that the mappers emit, and then
	// it alone writes to the outputs.
	Reduce func(t *Task, key []byte, values *Values) error
	// Combine, if set, folds values of one key before they are sorted, which
	// saves most of the work where keys repeat. It runs any number of times, so
	// it must be associative. It may change and return earlier, or return later.
	Combine func(earlier, later []byte) []byte
	// Partition deals the keys to the reducing tasks. The zero value cuts them
	// into ranges of equal size.
	Partition Partition

	// Stream writes cells as they come, and needs no disk for them. Of equal
	// cells the later then wins only if no other row is written between them, and a
	// job that fails may have written a part. It takes a single output: a table that
	// the job does not read. HFiles still need the sort if the rows do not ascend.
	Stream bool

	// Result, if set, returns what the program prints once the job has
	// succeeded. It gets the totals of [Task.Count].
	Result func(counters map[string]int64) string
}

// Main runs the program on the process's arguments, and exits.
func Main(program Program) { cli.Main(program.command(MaxRow).Run) }

// Run is Main for tests: it takes the arguments, without the program's name, and
// returns the exit code.
func Run(ctx context.Context, program Program, args []string, stdout, stderr io.Writer) int {
	return program.command(MaxRow).Run(ctx, args, cli.Streams{Out: stdout, Err: stderr})
}

func (p Program) command(maxRow int) *cli.Program {
	return &cli.Program{Usage: p.Usage, Help: p.Help, Flags: p.Flags, Job: func(ctx context.Context, session *cli.Session) error {
		r := &run{session: session, group: session.Name, now: session.Now().UnixMilli(), log: session.Settings.Logger(), maxRow: maxRow}
		err := r.guard(func() (err error) {
			r.Job, err = p.Define(session.Args)
			return cli.Usage(err)
		})
		if err != nil {
			return err
		}
		return r.execute(ctx)
	}}
}
