// Command join gives each order its customer's name, which it looks up in
// another table. The look-ups travel in batches.
//
//	join shop:orders shop:customers
package main

import "github.com/hbmr/hbmr/job"

func main() {
	job.Main(job.Program{
		Usage:  "join ORDERS CUSTOMERS",
		Help:   "Copy the d:name of each order's d:customer into the order's d:customer_name.",
		Define: define,
	})
}

func define(args []string) (job.Job, error) {
	orders := &job.Output{Table: args[0]}
	customers := &job.Lookup{
		Table: args[1], Columns: []string{"d:name"},
		Found: func(t *job.Task, orderKey []byte, customer job.Row) error {
			if name := customer.Value("d", "name"); name != nil {
				t.Put(orders, orderKey, "d", "customer_name", name)
			} else {
				t.Count("UNKNOWN_CUSTOMERS", 1)
			}
			return nil
		},
	}
	lookUp := func(t *job.Task, order job.Row) error {
		t.Get(customers, order.Value("d", "customer"), order.Key())
		return nil
	}
	return job.Job{
		Inputs:  []job.Input{job.Rows{Table: args[0], Columns: []string{"d:customer"}, Versions: 1, Map: lookUp}},
		Lookups: []*job.Lookup{customers},
		Outputs: []*job.Output{orders},
	}, nil
}
