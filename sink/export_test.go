package sink

import (
	"io"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

func TestExportStopsAtAnEncryptedFamily(t *testing.T) {
	traits := mapreduce.Traits{Schema: &schema.Table{Families: []schema.Family{
		{Name: "open"}, {Name: "secret", Attributes: schema.Settings{{Key: "ENCRYPTION", Value: "AES"}}},
	}}}
	for _, test := range []struct {
		columns string
		allowed loss.Allowed
		stops   bool
	}{{"", nil, true}, {"secret:a", nil, true}, {"open:a", nil, false}, {"", loss.Allowed{loss.Encryption}, false}} {
		out, err := NewExportStream(io.Discard, ExportFormat{Name: "jsonl", Columns: test.columns}, test.allowed)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := out.Check(t.Context(), traits); (err != nil) != test.stops || err != nil && !strings.Contains(err.Error(), "--allow encryption") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
