package sink

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
)

// A frozen server that wakes up still runs its queued calls, though the region has a new home.
func TestFilesThatAReplacedServerTookAreServed(t *testing.T) {
	for name, test := range map[string]struct {
		failure error
		// movedLate leaves the region where it is until the load has failed.
		movedLate bool
	}{
		"with no reply":    {failure: io.ErrUnexpectedEOF},
		"with a refusal":   {failure: hbase.ErrRefused},
		"before a restart": {failure: hbase.ErrRefused, movedLate: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Main(t)
			table := c.NewTable(t, []string{"a"})
			record, err := journal.Open(t.Context(), journal.Options{Dir: t.TempDir(), Now: time.Now()})
			noError(t, err)
			ctx := record.Context(t.Context())
			defer record.Close(ctx, nil)
			s := bulkTable(t, c, table).Sink(mapreduce.Settings{}).(*bulk)
			pieces, err := s.waiting(ctx, stage(t, s, putCell(nil, []byte("row"), "a", 1)))
			noError(t, err)
			defer func() { noError(t, s.Discard(ctx)) }()

			l := s.newLoader(s.staging, s.maxSize)
			l.call = func(ctx context.Context, _ hbase.Region, staged []hbase.StagedFile) error {
				if !test.movedLate {
					noError(t, c.Fixture().Move(table, nil))
				}
				store := s.staging.folder.Dir().Dir().Join("data/default", table, c.Regions(t, table)[0].EncodedName, "a")
				from := s.staging.folder.Join("a", staged[0].Name)
				return errors.Join(from.Rename(ctx, store.Join("0123456789abcdef0123456789abcdef_SeqId_1_")), test.failure)
			}
			if err = l.load(ctx, pieces); test.movedLate {
				if err == nil || l.load(ctx, nil) == nil {
					t.Errorf("the load, or its resumption, succeeds though the file is not served: %v", err)
				}
				c.Move(t, table, nil)
				err = l.load(ctx, nil)
			}
			if got := c.Digest(t, table, testcluster.Scan{}); err != nil || got.Rows != 1 {
				t.Errorf("the table holds %+v: %v", got, err)
			}
		})
	}
}
