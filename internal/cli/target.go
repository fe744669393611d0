package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
)

// Java's keys for writing a table. Import's serve CopyTable too.
const (
	writeWALKey    = "hbase.mapreduce.tableoutputformat.write.wal"
	durabilityKey  = "import.wal.durability"
	filterClassKey = "import.filter.class"
	filterArgsKey  = "import.filter.args"
	renameKey      = "HBASE_IMPORTER_RENAME_CFS"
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
		table.Files = storage.NewResolver(client.Config())
		a.resolvers = append(a.resolvers, table.Files)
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

// importKeys are the -D keys of Java's Import mapper.
type importKeys struct {
	filter     *hbase.Filter
	renames    source.Renames
	durability hbase.Durability
}

func acceptImportKeys(a *app, command *cobra.Command) {
	a.acceptKeys(command, javaKeys{used: []string{durabilityKey, filterClassKey, filterArgsKey, renameKey}, refused: []string{"import."}})
}

func readImportKeys(a *app) (keys importKeys, err error) {
	if name := a.config.Get(durabilityKey, ""); name != "" {
		if keys.durability, err = hbase.ParseDurability(name); err != nil {
			return keys, usagef("%s: %w", durabilityKey, err)
		}
	}
	if class := a.config.Get(filterClassKey, ""); class != "" {
		arguments := strings.FieldsFunc(a.config.Get(filterArgsKey, ""), func(r rune) bool { return r == ',' })
		if keys.filter, err = filter.FromClass(class, arguments); err != nil {
			return keys, usagef("%s: %w", filterClassKey, err)
		}
	}
	keys.renames = source.Renames{}
	for _, pair := range commaList(a.config.Get(renameKey, "")) {
		from, to, _ := strings.Cut(pair, ":")
		if err := addRename(keys.renames, from, to); err != nil {
			return keys, usagef("%s: %q is not OLD:NEW: %w", renameKey, pair, err)
		}
	}
	return keys, nil
}

// apply gives a target the durability that the keys ask for.
func (k importKeys) apply(table *sink.Table) {
	table.Write.Durability = cmp.Or(table.Write.Durability, k.durability)
}

func addRename(renames source.Renames, from, to string) error {
	if err := cmp.Or(schema.CheckFamilyName(from), schema.CheckFamilyName(to)); err != nil {
		return err
	}
	if earlier, found := renames[from]; found && earlier != to {
		return usagef("the family %q is renamed twice, to %q and to %q", from, earlier, to)
	}
	renames[from] = to
	return nil
}
