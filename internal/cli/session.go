package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
)

// The flags that only a job with a target heeds.
const (
	peerFlagNames   = "peer.adr peer.bootstrap peer.conf peer.keytab peer.principal"
	targetFlagNames = peerFlagNames + " bulkload hfile-output"
)

// Session opens the parts of a [Program]'s job as the flags say, and runs it.
// What it opens lasts until the job ends.
type Session struct {
	Name     string
	Args     []string
	Settings mapreduce.Settings

	a      *app
	flags  *pflag.FlagSet
	cells  selectionFlags
	target targetFlags
	peer   peerFlags
	job    jobFlags

	heeded       []string
	tables       []source.Table
	targetConfig *conf.Config
}

func (s *Session) register(command *cobra.Command) {
	s.flags = command.Flags()
	s.cells.register(s.a, s.flags)
	s.peer.register(s.flags)
	s.target.register(s.a, command)
	s.job.register(command)
	s.a.acceptKeys(command, javaKeys{used: []string{outputPrefix, walDirKey, recursiveKey}, refused: []string{"hbase.mapreduce.scan", "hbase.mapreduce.scan."}})
}

func (s *Session) close() {
	for _, table := range s.tables {
		table.Close()
	}
}

func (s *Session) heed(names string) { s.heeded = append(s.heeded, strings.Fields(names)...) }

// Usage marks an error, if there is one, as the command line's fault.
func Usage(err error) error { return usage(err) }

// Now is the job's one time.
func (s *Session) Now() time.Time { return s.a.now }

// Files resolves paths.
func (s *Session) Files() *storage.Resolver { return s.a.files }

// Allow returns the losses that the user accepts.
func (s *Session) Allow() loss.Allowed { return s.target.allow }

// Selection returns the cells that the flags choose.
func (s *Session) Selection() (source.Selection, error) {
	s.heed(cellFlagNames)
	return s.cells.selection()
}

// Table opens a table or a snapshot, with the flags' selection.
func (s *Session) Table(ctx context.Context, name string, isSnapshot bool) (source.Table, error) {
	s.heed(tableFlagNames)
	cells := s.cells
	if isSnapshot {
		cells.files.snapshot, cells.files.direct = true, false
	}
	table, err := s.a.sourceTable(ctx, name, &cells)
	if err == nil {
		s.tables = append(s.tables, table)
	}
	return table, err
}

// Exports opens a series of exports.
func (s *Session) Exports(ctx context.Context, urls []string) (mapreduce.Source, error) {
	paths, err := s.a.resolveAll(urls)
	if err != nil {
		return nil, err
	}
	return source.OpenExport(ctx, source.ExportOptions{
		Resolver: s.a.files, Paths: paths, Recursive: s.a.config.Bool(recursiveKey, false), Timestamp: s.a.now.UnixMilli(), Allow: s.Allow(),
	})
}

// Lines opens text files.
func (s *Session) Lines(urls []string) (source.Lines, error) {
	paths, err := s.a.resolveAll(urls)
	if err != nil {
		return source.Lines{}, err
	}
	return source.NewLines(s.a.files, paths, s.a.config.Bool(recursiveKey, false))
}

// Logs chooses edits of some tables, or of all, as walplayer does.
func (s *Session) Logs(ctx context.Context, paths string, tables []string) (source.WALOptions, error) {
	s.heed(rowFlagNames)
	args := []string{paths}
	if len(tables) > 0 {
		args = append(args, strings.Join(tables, ","))
	}
	return (&walPlayerCommand{flags: s.flags, cells: s.cells}).input(ctx, s.a, args)
}

// Lookup reads the name of a table to get rows from, and connects to the cluster of the inputs.
func (s *Session) Lookup(ctx context.Context, table string) (*hbase.Client, schema.TableName, error) {
	if s.cells.Authorizations != nil {
		return nil, schema.TableName{}, usagef("--authorizations does not limit this job's look-ups in %s; leave it out", table)
	}
	return s.connect(ctx, s.a.config, table)
}

// TargetCluster reads a table's name, and connects to the cluster of the outputs.
func (s *Session) TargetCluster(ctx context.Context, table string) (*hbase.Client, schema.TableName, error) {
	if s.heed(peerFlagNames); s.targetConfig == nil {
		peer, err := s.peer.load(s.a)
		if err != nil {
			return nil, schema.TableName{}, err
		}
		s.targetConfig = cmp.Or(peer, s.a.config)
	}
	return s.connect(ctx, s.targetConfig, table)
}

func (s *Session) connect(ctx context.Context, config *conf.Config, table string) (*hbase.Client, schema.TableName, error) {
	name, err := tableArgument(table)
	if err != nil {
		return nil, name, err
	}
	client, err := s.a.connect(ctx, config)
	return client, name, err
}

// Target returns a table to write.
func (s *Session) Target(ctx context.Context, table string) (sink.Table, error) {
	s.heed(targetFlagNames)
	client, name, err := s.TargetCluster(ctx, table)
	if err != nil {
		return sink.Table{}, err
	}
	return s.target.table(s.a, client, name)
}

// RunJob refuses the flags that no part has heeded, and then runs the job as a tool's is run.
func (s *Session) RunJob(run func(mapreduce.Settings) (mapreduce.Report, error)) error {
	for name := range strings.FieldsSeq(tableFlagNames + " " + targetFlagNames) {
		if s.flags.Changed(name) && !slices.Contains(s.heeded, name) {
			return usagef("--%s applies to none of this job's inputs and outputs", name)
		}
	}
	return s.a.runJob(s.Settings, run)
}

// Result prints the job's result.
func (s *Session) Result(text string) error {
	return s.a.result(text, func(out io.Writer) {
		if text != "" {
			fmt.Fprintln(out, strings.TrimSuffix(text, "\n"))
		}
	})
}
