package hbase

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/schema"
)

// firstRow makes one try at reading the first row from start on, within start's region.
func (c *Client) firstRow(ctx context.Context, table schema.TableName, scan *pb2.Scan, start []byte) (cell.Block, error) {
	region, err := c.locate(ctx, table, start)
	if err != nil {
		return nil, err
	}
	scan.StartRow = start
	return c.firstRowIn(ctx, region, scan)
}

func (c *Client) firstRowIn(ctx context.Context, region *location, scan *pb2.Scan) (cell.Block, error) {
	scan.ReadType = pb2.Scan_PREAD.Enum()
	request := &pb2.ScanRequest{Region: region.specifier(), Scan: scan, NumberOfRows: new(uint32(1)), CloseScanner: new(true)}
	cells, err := c.callRegion(ctx, region, rpc.Call{Method: "Scan"}, request, &pb.ScanResponse{})
	if err != nil {
		return nil, err
	}
	if err := cell.Block(cells).Check(); err != nil {
		return nil, fmt.Errorf("server %s: %w", region.Server, err)
	}
	return cells, nil
}

// Divide returns up to pieces-1 ascending rows that cut rows, a range within
// one region, into parts that all hold data. It bisects between keys that
// exist, so long shared prefixes and sparse alphabets do not leave parts empty.
// Cuts only guide planning: on a failure, or when ctx ends, it returns those
// that it has.
func (c *Client) Divide(ctx context.Context, table schema.TableName, rows cell.Range, pieces int) [][]byte {
	cuts, err := c.bisect(ctx, table, rows, pieces)
	if err != nil {
		c.log.Debug("a region is cut less than planned", "rows", rows.String(), "cause", err)
	}
	slices.SortFunc(cuts, bytes.Compare)
	return cuts
}

func (c *Client) bisect(ctx context.Context, table schema.TableName, rows cell.Range, pieces int) (cuts [][]byte, err error) {
	region, err := c.locate(ctx, table, rows.Start)
	if err != nil {
		return nil, err
	}
	// nearest returns the first row from key on or, backwards, the last one before it.
	nearest := func(key []byte, backwards bool) []byte {
		if err != nil {
			return nil
		}
		var row cell.Block
		row, err = c.firstRowIn(ctx, region, &pb2.Scan{
			StartRow: key, Reversed: &backwards, IncludeStartRow: new(!backwards || len(key) == 0), CacheBlocks: new(false),
			Filter: filter.And(filter.FirstKeyOnly(), filter.KeyOnly()).Proto(),
		})
		if len(row) == 0 || !rows.Contains(row.First().Row()) {
			return nil
		}
		return row.First().Row()
	}

	// Here both ends of a range are rows that exist.
	spans := []cell.Range{{Start: nearest(rows.Start, false), Stop: nearest(rows.Stop, true)}}
	for len(spans) > 0 && len(cuts)+1 < pieces && err == nil {
		span := spans[0]
		if spans = spans[1:]; span.Start == nil || bytes.Compare(span.Start, span.Stop) >= 0 {
			continue
		}
		middle := span.Middle()
		if upper := nearest(middle, false); upper != nil {
			cuts = append(cuts, upper)
			spans = append(spans, cell.Range{Start: span.Start, Stop: nearest(middle, true)}, cell.Range{Start: upper, Stop: span.Stop})
		}
	}
	return cuts, err
}
