// Command copyjob copies a table through a mapper, to time the library against CopyTable.
package main

import "github.com/hbmr/hbmr/job"

func main() {
	job.Main(job.Program{Usage: "copyjob TABLE TARGET", Help: "Copy a table, cell by cell.", Define: func(args []string) (job.Job, error) {
		target := &job.Output{Table: args[1], CopySchema: true}
		copyRow := func(t *job.Task, row job.Row) error {
			for c := range row.Cells() {
				t.Write(target, c.Fields())
			}
			return nil
		}
		return job.Job{Inputs: []job.Input{job.Rows{Table: args[0], Map: copyRow}}, Outputs: []*job.Output{target}}, nil
	}})
}
