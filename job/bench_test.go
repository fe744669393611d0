package job_test

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/job"
	"github.com/hbmr/hbmr/mapreduce"
)

// batches is one split of cells that are in memory.
type batches []cell.Block

func (batches) Plan(context.Context, mapreduce.Settings) (mapreduce.Plan, error) {
	return mapreduce.Plan{Keys: []cell.Range{{}}, Splits: []mapreduce.Split{{}}}, nil
}

func (b batches) Read(_ context.Context, _ *mapreduce.Task, emit cell.Emit) (err error) {
	for i := 0; i < len(b) && err == nil; i++ {
		err = emit(cell.Batch{Cells: b[i]})
	}
	return err
}

// BenchmarkGrouping runs a whole job, with both of its sorts: orders by customer, into a folder.
func BenchmarkGrouping(b *testing.B) {
	const rows, rowsPerBatch, customers = 500_000, 1000, 50_000
	orders := make(batches, rows/rowsPerBatch)
	for i := range rows {
		for _, column := range []string{"cents", "city", "customer"} {
			orders[i/rowsPerBatch] = orders[i/rowsPerBatch].Append(&cell.Fields{
				Row: fmt.Appendf(nil, "order%08d", i), Family: []byte("d"), Qualifier: []byte(column), Type: cell.Put,
				Value: fmt.Appendf(nil, "%s%d", column, i*7919%customers),
			})
		}
	}
	groups := &job.Output{Families: []string{"d"}}
	program := job.Program{Usage: "group", Define: func([]string) (job.Job, error) {
		return job.Job{
			Inputs: []job.Input{job.Custom{Source: orders, Map: func(t *job.Task, order job.Row) error {
				t.Emit(order.Value("d", "customer"), order.Key())
				t.Count("ORDERS", 1)
				return nil
			}}},
			Reduce: func(t *job.Task, customer []byte, orders *job.Values) error {
				for order := range orders.All() {
					t.Put(groups, customer, "d", string(order), nil)
				}
				return nil
			},
			Outputs: []*job.Output{groups},
		}, nil
	}}
	b.SetBytes(int64(len(orders) * len(orders[0])))
	for b.Loop() {
		groups.Folder = filepath.Join(b.TempDir(), "out")
		if code := job.Run(b.Context(), program, nil, io.Discard, io.Discard); code != 0 {
			b.Fatalf("exit %d", code)
		}
	}
}
