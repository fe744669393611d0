package hbase_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestAVersionLimitBringsNoDeletedCellBack(t *testing.T) {
	const rows = 300
	c := testcluster.Main(t)
	table := c.TableName(t, "")
	c.CreateTable(t, c.AwkwardSchema(table))
	var cells []testcluster.Cell
	var want []string
	for i := range rows {
		row := testcluster.RowKey(i)
		add := func(qualifier string, timestamp int64, kind testcluster.CellType, shown bool) {
			cells = append(cells, testcluster.Cell{Row: row, Family: "a", Qualifier: []byte(qualifier), Timestamp: timestamp, Type: kind})
			if shown {
				want = append(want, fmt.Sprintf("%s/%s/%d", row, qualifier, timestamp))
			}
		}
		if i >= rows/2 {
			add("", 9, testcluster.Put, true)
			add("", 8, testcluster.Put, false)
		}
		add("", 5, testcluster.DeleteFamily, false)
		add("deleted", 4, testcluster.Put, false)
		add("kept", 7, testcluster.Put, true)
		add("kept", 6, testcluster.Put, false)
	}
	c.Write(t, table, cells...)
	c.Flush(t, table)
	if shown := c.Cells(t, table, testcluster.Scan{Versions: 1}); len(shown) <= len(want) {
		t.Errorf("the Java client sees %d cells, so this server no longer has the fault", len(shown))
	}

	client := connect(t, c)
	for _, size := range []hbase.CallSize{{}, {Rows: 7}, {Bytes: 1}} {
		var got []string
		_, err := client.Scan(t.Context(), hbase.Scan{Table: name(t, table), Versions: 1, CallSize: size}, func(batch cell.Batch) error {
			for c := range batch.Cells.Cells() {
				got = append(got, fmt.Sprintf("%s/%s/%d", c.Row(), c.Qualifier(), c.Timestamp()))
			}
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("calls of %+v give %d cells, want %d: %v", size, len(got), len(want), err)
		}
	}
}
