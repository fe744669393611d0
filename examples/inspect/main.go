// Command inspect only reads: it counts the rows whose column holds no valid JSON.
//
//	inspect shop:orders d payload --direct
package main

import (
	"encoding/json"
	"fmt"

	"github.com/hbmr/hbmr/job"
)

func main() {
	job.Main(job.Program{
		Usage:  "inspect TABLE FAMILY QUALIFIER",
		Help:   "Count the rows whose column is missing or holds no valid JSON.",
		Define: define,
	})
}

func define(args []string) (job.Job, error) {
	table, family, qualifier := args[0], args[1], args[2]
	inspect := func(t *job.Task, row job.Row) error {
		switch value := row.Value(family, qualifier); {
		case value == nil:
			t.Count("MISSING", 1)
		case json.Valid(value):
			t.Count("VALID", 1)
		default:
			t.Count("INVALID", 1)
		}
		return nil
	}
	return job.Job{
		Inputs: []job.Input{job.Rows{Table: table, Versions: 1, Map: inspect}},
		Result: func(counters map[string]int64) string {
			return fmt.Sprintf("%d valid, %d invalid, %d missing", counters["VALID"], counters["INVALID"], counters["MISSING"])
		},
	}, nil
}
