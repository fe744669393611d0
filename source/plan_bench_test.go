package source

import (
	"fmt"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// BenchmarkLargePlans divides listings that are simulated, and proves the result.
func BenchmarkLargePlans(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count, " regions"), func(b *testing.B) {
			var borders [][]byte
			for i := 1; i < count; i++ {
				borders = append(borders, fmt.Appendf(nil, "row%010d", i))
			}
			var regions hbase.Regions
			var sizes []int64
			for i, rows := range (cell.Range{}).Cut(borders) {
				regions, sizes = append(regions, hbase.Region{Rows: rows, Server: fmt.Sprint("server", i%1000)}), append(sizes, 1<<30)
			}
			for b.Loop() {
				plan := mapreduce.Plan{Keys: []cell.Range{{}}, Workers: regions.Workers()}
				plan.Splits = (&tableScan{}).cutLarge(b.Context(), splitByRegion(plan.Keys, regions, sizes), mapreduce.Settings{}, plan.Workers)
				noError(b, plan.CheckTiling())
			}
		})
	}
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count, " files"), func(b *testing.B) {
			folder, err := storage.NewResolver(&conf.Config{}).Resolve("/data/events")
			noError(b, err)
			files := make([]storage.Info, count)
			for i := range files {
				files[i] = storage.Info{Path: folder.Join(fmt.Sprintf("%03d/part-%07d.csv", i%997, i)), Size: 10 << 20}
			}
			for b.Loop() {
				list := fileList{seen: map[storage.Path]bool{}}
				for _, file := range files {
					noError(b, list.add(b.Context(), file))
				}
				plan := mapreduce.Plan{Splits: splitFiles(list.files, func(storage.Info) bool { return true }, mapreduce.Settings{})}
				noError(b, plan.CheckTiling())
			}
		})
	}
}
