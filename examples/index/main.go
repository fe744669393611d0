// Command index builds secondary indexes by bulk load, one table for each column,
// in one pass over the data.
//
//	index shop:orders d:city=shop:by_city d:customer=shop:by_customer
//
// An index's row key is the value, a zero byte and the row key of the data, so a
// prefix scan finds all rows with a value.
package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/job"
)

func main() {
	job.Main(job.Program{
		Usage:  "index TABLE FAMILY:QUALIFIER=INDEX...",
		Help:   "Bulk load an index of each column into its table.",
		Define: define,
	})
}

type index struct {
	family, qualifier string
	table             *job.Output
}

func define(args []string) (j job.Job, _ error) {
	var indexes []index
	scan := job.Rows{Table: args[0], Versions: 1}
	for _, arg := range args[1:] {
		column, table, hasTable := strings.Cut(arg, "=")
		family, qualifier, isColumn := strings.Cut(column, ":")
		if !hasTable || !isColumn {
			return j, fmt.Errorf("%q is not FAMILY:QUALIFIER=INDEX", arg)
		}
		output := &job.Output{Table: table, Families: []string{"i"}, Bulkload: true}
		indexes = append(indexes, index{family, qualifier, output})
		scan.Columns, j.Outputs = append(scan.Columns, column), append(j.Outputs, output)
	}
	scan.Map = func(t *job.Task, row job.Row) error {
		for _, index := range indexes {
			if value := row.Value(index.family, index.qualifier); value != nil {
				t.Put(index.table, slices.Concat(value, []byte{0}, row.Key()), "i", "row", row.Key())
			}
		}
		return nil
	}
	j.Inputs = []job.Input{scan}
	return j, nil
}
