package delimited

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
)

func TestNoLineIsWrittenThatCannotBeRead(t *testing.T) {
	columns, err := column.Parse("HBASE_ROW_KEY,d:v")
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	w, err := NewWriter(&file, columns, '\t')
	if err != nil {
		t.Fatal(err)
	}
	row := cell.Fields{Row: []byte("wide"), Family: []byte("d"), Qualifier: []byte("v"), Type: cell.Put, Value: bytes.Repeat([]byte("x"), maxRecordSize)}
	err = cmp.Or(w.Write(cell.Batch{Cells: cell.Block{}.Append(&row)}), w.Close())
	if err == nil || !strings.Contains(err.Error(), "wide") || !strings.Contains(err.Error(), "--format parquet") || file.Len() > 100 {
		t.Errorf("%d bytes were written: %v", file.Len(), err)
	}
}
