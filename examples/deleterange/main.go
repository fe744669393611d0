// Command deleterange deletes the rows from one key up to another. What is
// written to them after it starts stays.
//
//	deleterange shop:events 2019 2020 --rate 5000
package main

import (
	"errors"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/job"
)

func main() {
	job.Main(job.Program{
		Usage: "deleterange TABLE START STOP",
		Help: `Delete the rows from START up to, but not including, STOP. Write any byte as \xHH.
The flags that choose cells can spare a row, but a row that has a chosen cell is deleted whole.`,
		Define: define,
	})
}

func define(args []string) (job.Job, error) {
	start, startErr := cell.Unescape(args[1])
	stop, stopErr := cell.Unescape(args[2])
	if err := errors.Join(startErr, stopErr); err != nil {
		return job.Job{}, err
	}
	// An empty key would be an open end, and is more likely an unset variable.
	rows := cell.Range{Start: start, Stop: stop}
	if len(start) == 0 || len(stop) == 0 || rows.Empty() {
		return job.Job{}, errors.New("START must come before STOP, and neither can be empty")
	}
	table := &job.Output{Table: args[0]}
	deleteRow := func(t *job.Task, row job.Row) error {
		t.DeleteRow(table, row.Key())
		t.Count("ROWS_DELETED", 1)
		return nil
	}
	return job.Job{
		Inputs:  []job.Input{job.Rows{Table: args[0], Ranges: []cell.Range{rows}, Versions: 1, Map: deleteRow}},
		Outputs: []*job.Output{table},
		Result:  func(counters map[string]int64) string { return fmt.Sprint(counters["ROWS_DELETED"]) },
	}, nil
}
