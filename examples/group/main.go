// Command group groups rows by the values of some columns, as Java's
// GroupingTableMapper does. Each group becomes a row with a column for each of
// its members, and their number.
//
//	group shop:orders shop:groups d:city d:customer --separator /
package main

import (
	"flag"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/job"
)

func main() {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	separator := flags.String("separator", " ", "the `TEXT` between the values in a group's key")
	job.Main(job.Program{
		Usage:  "group TABLE TARGET FAMILY:QUALIFIER...",
		Help:   "Group the rows that have all of the columns by their values.",
		Flags:  flags,
		Define: func(args []string) (job.Job, error) { return define(args[0], args[1], args[2:], *separator), nil },
	})
}

func define(table, target string, columns []string, separator string) job.Job {
	byValues := func(t *job.Task, row job.Row) error {
		key := make([]byte, 0, 256)
		for _, column := range columns {
			family, qualifier, _ := strings.Cut(column, ":")
			value := row.Value(family, qualifier)
			if value == nil {
				t.Count("INCOMPLETE_ROWS", 1)
				return nil
			}
			key = append(append(key, value...), separator...)
		}
		t.Emit(key[:len(key)-len(separator)], row.Key())
		return nil
	}
	groups := &job.Output{Table: target, Families: []string{"members", "s"}}
	return job.Job{
		Inputs: []job.Input{job.Rows{Table: table, Columns: columns, Versions: 1, Map: byValues}},
		Reduce: func(t *job.Task, key []byte, members *job.Values) error {
			var size int64
			for member := range members.All() {
				t.Put(groups, key, "members", string(member), nil)
				size++
			}
			t.Put(groups, key, "s", "size", strconv.AppendInt(nil, size, 10))
			return nil
		},
		Outputs: []*job.Output{groups},
	}
}
