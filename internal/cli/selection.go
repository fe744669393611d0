package cli

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
)

// The selection flags that suit logs, those that suit any cells, and all of them.
const (
	rowFlagNames   = "startrow stoprow prefix families sample starttime endtime"
	cellFlagNames  = rowFlagNames + " versions all.cells filter"
	tableFlagNames = cellFlagNames + " authorizations direct snapshot rootdir"
)

// selectionFlags choose cells, alike in every reader. A command may fill the
// fields from Java's positionals and -D keys too, before it calls selection.
type selectionFlags struct {
	source.Selection
	startRow, stopRow, prefix []byte
	// families holds the entries of --families. The text after a colon means
	// something else to each Java tool.
	families []string
	files    fileFlags
}

func (f *selectionFlags) register(a *app, flags *pflag.FlagSet) {
	f.files.register(flags)
	rowFlags(flags, &f.startRow, &f.stopRow)
	keyFlag(flags, &f.prefix, "prefix", "only rows that start with `KEY`")
	listFlag(flags, &f.families, "families", "only these families (`A,B`)")
	timeFlag(flags, &f.Time.Start, a.now, "starttime", "only cells from `TIME` on: epoch ms, an ISO date or time (UTC by default), or an age such as 24h")
	timeFlag(flags, &f.Time.End, a.now, "endtime", "only cells before `TIME`")
	flags.Func("versions", "at most `N` versions of a column (default all)", f.setVersions)
	flags.BoolVar(&f.Raw, "all.cells", false, "also read delete markers and the cells that they hide")
	flags.Func("filter", "an expression in HBase's filter language (`EXPR`)", func(text string) error {
		expression, err := hbase.ParseFilter(text)
		f.Filter = filter.And(f.Filter, expression)
		return err
	})
	listFlag(flags, &f.Authorizations, "authorizations", "only the cells that a reader with these visibility `LABELS` sees, as a comma list")
	flags.Func("sample", "only this `SHARE` of the rows, such as 1%; the same rows in every run", func(text string) (err error) {
		f.Sample, err = parseShare(text)
		return err
	})
}

// registerOnly is register for a command that has just some of the flags.
func (f *selectionFlags) registerOnly(a *app, flags *pflag.FlagSet, names string) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.register(a, all)
	for name := range strings.FieldsSeq(names) {
		flags.AddFlag(all.Lookup(name))
	}
}

// registerJavaScan registers those of the flags that HashTable and VerifyReplication have.
func (f *selectionFlags) registerJavaScan(a *app, flags *pflag.FlagSet) {
	f.registerOnly(a, flags, "families starttime endtime versions")
	flags.Lookup("versions").Usage = "at most `N` versions of a column (default 1)"
}

func rowFlags(flags *pflag.FlagSet, start, stop *[]byte) {
	keyFlag(flags, start, "startrow", "the first row, with any byte as \\xHH (`KEY`)")
	keyFlag(flags, stop, "stoprow", "the row to stop before (`KEY`)")
}

// setVersions takes a negative number as Java's CopyTable does: as not given.
func (f *selectionFlags) setVersions(text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n == 0 {
		return errors.New("write a number of versions from 1 up")
	}
	f.Versions = int(max(n, 0))
	return nil
}

// setRowArgument reads the row argument of Export and CellCounter: a regular
// expression after a ^, and otherwise a prefix.
func (f *selectionFlags) setRowArgument(text string) error {
	if pattern, isRegex := strings.CutPrefix(text, "^"); isRegex {
		expression, err := filter.RowRegex(pattern)
		f.Filter = filter.And(f.Filter, expression)
		return usage(err)
	}
	prefix, err := parseKey(text)
	if len(prefix) > 0 {
		f.Within(cell.PrefixRange(prefix))
	}
	return usage(err)
}

// selection checks the flags against each other.
func (f *selectionFlags) selection() (source.Selection, error) {
	selection := f.Selection
	if selection.Time.Limit() < selection.Time.Start {
		return selection, usagef("the end time %d comes before the start time %d", selection.Time.End, selection.Time.Start)
	}
	rows, err := rowRange(f.startRow, f.stopRow)
	if err != nil {
		return selection, usage(err)
	}
	if rows = rows.Intersect(cell.PrefixRange(f.prefix)); !rows.Equal(cell.Range{}) {
		selection.Within(rows)
	}
	for _, family := range f.families {
		if err := schema.CheckFamilyName(family); err != nil {
			return selection, usage(err)
		}
		selection.Columns = append(selection.Columns, schema.Column{Family: family})
	}
	return selection, nil
}

// rowRange follows Java, where equal ends mean that one row.
func rowRange(start, stop []byte) (cell.Range, error) {
	rows := cell.Range{Start: start, Stop: stop}
	if len(start) > 0 && bytes.Equal(start, stop) {
		return cell.RowRange(start), nil
	}
	if rows.Empty() {
		return rows, fmt.Errorf("the start row '%s' comes after the stop row '%s'", cell.Escape(start), cell.Escape(stop))
	}
	return rows, nil
}

func parseShare(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(number, 64)
	if isPercent {
		share /= 100
	}
	// A bare 1 is more likely a forgotten % than a wish for every row.
	if err == nil && share > 0 && (share < 1 || share == 1 && isPercent) {
		return share, nil
	}
	return 0, errors.New("write a share such as 1% or 0.01")
}
