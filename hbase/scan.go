package hbase

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/schema"
)

// replySize is how much a server gathers for one reply, by its own count of heap bytes.
const replySize = 2 << 20

// Filter is an expression in HBase's filter language. Nil passes everything.
type Filter = filter.Expr

// ParseFilter reads an expression such as "PrefixFilter('a') AND KeyOnlyFilter()".
func ParseFilter(text string) (*Filter, error) { return filter.Parse(text) }

// Scan chooses cells of a table.
type Scan struct {
	Table   schema.TableName
	Rows    cell.Range
	Columns []schema.Column // none is all
	Time    cell.TimeRange
	// Versions is the most versions of a column to return; 0 is all.
	Versions int
	// Raw also returns delete markers and the cells that they hide.
	Raw bool
	// Filter runs on the servers, and starts afresh in each region and after
	// each failure, so it must not depend on earlier rows.
	Filter *Filter
	// Authorizations are the visibility labels to read with; nil is the user's own.
	Authorizations []string
	CallSize       CallSize
}

// CallSize makes calls smaller than usual, which spreads a slow job's load
// evenly. Zero is no bound.
type CallSize struct{ Rows, Bytes int64 }

func (s CallSize) rows(usual int64) int  { return int(min(cmp.Or(s.Rows, usual), usual)) }
func (s CallSize) bytes(usual int64) int { return int(min(cmp.Or(s.Bytes, usual), usual)) }

// ScanStats says what a scan cost.
type ScanStats struct {
	Calls, Retries, Regions, Bytes int64
}

// Scan emits the chosen cells in order, each exactly once, whatever happens to
// regions, servers and replies on the way. A row of up to [cell.MaxWholeRow]
// comes from one point in time.
func (c *Client) Scan(ctx context.Context, scan Scan, emit cell.Emit) (ScanStats, error) {
	message, err := scan.message()
	if err != nil {
		return ScanStats{}, err
	}
	s := &scanner{client: c, table: scan.Table, message: message, stop: scan.Rows.Stop, budget: retry{client: c}}
	s.replyRows = uint32(scan.CallSize.rows(math.MaxInt32))
	if scan.Versions > 0 && scan.Filter == nil && !scan.Raw {
		s.limit = &versionLimit{versions: scan.Versions, emit: emit}
		emit = s.limit.write
	}
	s.rows = rowAssembler{emit: emit, from: bytes.Clone(scan.Rows.Start)}
	for {
		done, failure := s.readRegion(ctx)
		if s.emitErr != nil {
			return s.stats, s.emitErr
		}
		if done {
			return s.stats, nil
		}
		if failure != nil {
			s.stats.Retries++
			if err := s.budget.wait(ctx, failure); err != nil {
				return s.stats, fmt.Errorf("scan %s from row '%s': %w", scan.Table, cell.Escape(s.rows.from), err)
			}
		}
	}
}

// message returns all of the scan that does not change when it is reopened.
func (s *Scan) message() (*pb2.Scan, error) {
	message := &pb2.Scan{
		StopRow: s.Rows.Stop,
		// When this is absent, a scan from its own stop row returns that row.
		IncludeStopRow: new(false),
		Filter:         s.Filter.Proto(),
		TimeRange:      &pb.TimeRange{From: new(uint64(s.Time.Start)), To: new(uint64(s.Time.Limit()))},
		MaxVersions:    new(uint32(math.MaxInt32)),
		MaxResultSize:  new(uint64(s.CallSize.bytes(replySize))),
		CacheBlocks:    new(false),
		// Loading families on demand can return a row's cells out of order.
		LoadFamiliesOnDemand: new(false),
		Columns:              groupColumns(s.Columns),
	}
	if s.Versions > 0 {
		message.MaxVersions = new(uint32(min(s.Versions, math.MaxInt32)))
	}
	if s.Raw {
		message.Attributes = append(message.Attributes, &pb.NameBytesPair{Name: new("_raw_"), Value: []byte{0xFF}})
	}
	if s.Authorizations != nil {
		labels, err := proto.Marshal(&pb.Authorizations{Label: s.Authorizations})
		if err != nil {
			return nil, err
		}
		message.Attributes = append(message.Attributes, &pb.NameBytesPair{Name: new("VISIBILITY"), Value: labels})
	}
	return message, nil
}

// groupColumns gives each family one entry. A whole family covers its columns.
func groupColumns(columns []schema.Column) []*pb.Column {
	var grouped []*pb.Column
	for _, column := range columns {
		i := slices.IndexFunc(grouped, func(g *pb.Column) bool { return string(g.Family) == column.Family })
		switch {
		case i < 0 && column.Qualifier == nil:
			grouped = append(grouped, &pb.Column{Family: []byte(column.Family)})
		case i < 0:
			grouped = append(grouped, &pb.Column{Family: []byte(column.Family), Qualifier: [][]byte{column.Qualifier}})
		case column.Qualifier == nil:
			grouped[i].Qualifier = nil
		case grouped[i].Qualifier != nil:
			grouped[i].Qualifier = append(grouped[i].Qualifier, column.Qualifier)
		}
	}
	return grouped
}

// scanner is one run of a Scan.
type scanner struct {
	client    *Client
	table     schema.TableName
	message   *pb2.Scan
	stop      []byte
	replyRows uint32
	rows      rowAssembler
	limit     *versionLimit // nil if the servers alone apply it
	budget    retry
	stats     ScanStats
	emitErr   error
}

// readRegion opens a scanner where the last one ended, and reads to the end of
// its region or to a failure.
func (s *scanner) readRegion(ctx context.Context) (done bool, failure error) {
	start, included := s.rows.restart()
	region, err := s.client.locate(ctx, s.table, start)
	if err != nil {
		return false, err
	}
	s.message.StartRow, s.message.IncludeStartRow = bytes.Clone(start), &included
	remote := s.client.openScanner(ctx, region, s.message, s.replyRows)
	defer func() { s.stats.Calls += remote.close() }()

	for reply := range remote.replies {
		s.stats.Bytes += int64(len(reply.cells))
		if s.limit != nil && s.limit.takesOver(reply.cells) {
			s.message.MaxVersions = new(uint32(math.MaxInt32))
			return false, nil
		}
		advanced, err := s.rows.add(reply.cells, reply.partial)
		if err != nil {
			s.emitErr = err
			return false, nil
		}
		if advanced {
			s.budget.reset()
		}
		if reply.regionEnds {
			s.stats.Regions++
			s.budget.reset()
			next := region.Rows.Stop
			s.emitErr = s.rows.endRegion(next)
			return reply.scanEnds || len(next) == 0 || !(cell.Range{Stop: s.stop}).StopsAfter(next), nil
		}
	}
	return false, remote.err
}
