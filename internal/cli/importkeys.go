package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// The -D keys of Java's Import mapper, which serve CopyTable too.
const (
	durabilityKey  = "import.wal.durability"
	filterClassKey = "import.filter.class"
	filterArgsKey  = "import.filter.args"
	renameKey      = "HBASE_IMPORTER_RENAME_CFS"
)

// importKeys holds what those keys ask for.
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
