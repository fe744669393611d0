package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
)

// Java's keys for writing a table.
const (
	writeWALKey    = "hbase.mapreduce.tableoutputformat.write.wal"
	createTableKey = "create.table"
)

// targetFlags say how to write a table, alike in every writer. A command may
// set hfileOutput from its Java key before it calls table.
type targetFlags struct {
	allow       loss.Allowed
	bulkload    bool
	hfileOutput string
}

func (f *targetFlags) register(a *app, command *cobra.Command) {
	flags := command.Flags()
	allowFlag(flags, &f.allow)
	flags.BoolVar(&f.bulkload, "bulkload", false, "write HFiles and load them: much faster, but bypasses the WAL and so replication")
	nameFlag(flags, &f.hfileOutput, "hfile-output", "only write HFiles, into `DIR`")
	a.acceptKeys(command, javaKeys{used: append(sink.HFileKeys(), writeWALKey)})
}

func allowFlag(flags *pflag.FlagSet, allowed *loss.Allowed) {
	flags.Func("allow", "accept the `LOSSES` that a stopped run named, as a comma list", func(text string) error {
		kinds, err := loss.Parse(text)
		*allowed = append(*allowed, kinds...)
		return err
	})
}

// table returns the target on a cluster.
func (f *targetFlags) table(a *app, client *hbase.Client, name schema.TableName) (sink.Table, error) {
	table := sink.Table{Client: client, Name: name, Allow: f.allow, Bulkload: f.bulkload, Files: a.files}
	if client.Config() != a.config {
		table.Files = a.filesOf(client.Config())
	}
	if !a.config.Bool(writeWALKey, true) {
		table.Write.Durability = hbase.SkipWAL
	}
	if f.hfileOutput == "" {
		return table, nil
	}
	if f.bulkload {
		return table, usagef("--bulkload loads the HFiles and an output folder keeps them; give one of the two")
	}
	folder, err := a.files.Resolve(f.hfileOutput)
	table.HFileOutput = &folder
	return table, usage(err)
}

// creation says whether a loader of text or of HFiles may create its table.
func (a *app) creation() sink.Creation {
	if strings.EqualFold(a.config.Get(createTableKey, "yes"), "yes") {
		return sink.CreateFromFamilies
	}
	return sink.CreateNever
}
