// Command summary adds up orders by city, into another table.
//
//	summary shop:orders shop:sales_by_city
package main

import (
	"errors"
	"strconv"

	"github.com/hbmr/hbmr/job"
)

func main() {
	job.Main(job.Program{
		Usage:  "summary ORDERS TARGET",
		Help:   "Add up d:cents for each d:city, into the column s:cents of TARGET.",
		Define: define,
	})
}

func define(args []string) (job.Job, error) {
	totals := &job.Output{Table: args[1], Families: []string{"s"}}
	return job.Job{
		Inputs:  []job.Input{job.Rows{Table: args[0], Columns: []string{"d:city", "d:cents"}, Versions: 1, Map: byCity}},
		Combine: job.Sum,
		Reduce: func(t *job.Task, city []byte, cents *job.Values) error {
			var total int64
			for value := range cents.All() {
				total += job.ToInt64(value)
			}
			t.Put(totals, city, "s", "cents", strconv.AppendInt(nil, total, 10))
			return nil
		},
		Outputs: []*job.Output{totals},
	}, nil
}

func byCity(t *job.Task, order job.Row) error {
	city := order.Value("d", "city")
	if len(city) == 0 {
		return errors.New("it has no d:city")
	}
	cents, err := strconv.ParseInt(string(order.Value("d", "cents")), 10, 64)
	if err != nil {
		return err
	}
	t.Emit(city, job.FromInt64(cents))
	return nil
}
