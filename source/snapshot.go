package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/internal/store"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// All open files of a job share readAheadBudget, each within these bounds.
const (
	readAheadBudget = 48 << 20
	minReadAhead    = 64 << 10
	maxReadAhead    = 4 << 20
	// A file that is prefetched is read in pieces, and its stream holds 2 MiB more.
	streamPiece  = 256 << 10
	streamMemory = streamPiece + 2<<20
)

// snapshotCells returns a source of the selected cells, read from a table's files.
// With rowKeysOnly it has at least one cell of each row, perhaps without values.
func snapshotCells(t Table, rowKeysOnly bool) mapreduce.Source {
	table, selection := t.files, t.Selection
	everyCell := selection.Filter != nil || selection.Raw || selection.Authorizations != nil
	scan := &snapshotScan{
		Selection: selection, table: table, home: t.Home,
		rowKeysOnly: rowKeysOnly && !everyCell, // markers, filters and labels need more than a row's first cell
	}
	scan.Within(selection.Filter.Rows())
	after := Selection{Sample: selection.Sample}
	// A filter sees all versions that the family keeps, and the limit counts those that pass.
	if everyCell {
		after.Filter, after.Versions, scan.Versions = selection.Filter, selection.Versions, 0
	}
	// As on a server, a filter sees the reference to a MOB value, not the value.
	if !rowKeysOnly && slices.ContainsFunc(scan.families(), schema.Family.HasMOB) {
		return mapreduce.Paced(mobValues{Source: Select(authorize(scan, selection.Authorizations), after), table: table})
	}
	return Select(authorize(mapreduce.Paced(scan), selection.Authorizations), after)
}

// snapshotScan applies all of a selection but its filter and sample.
type snapshotScan struct {
	Selection
	table       *snapshot.Table
	home        *hbase.Client
	security    hbase.Security
	rowKeysOnly bool
	// now is the one time by which the whole job's cells expire.
	now     time.Time
	workers int
	// reads counts those under way, since a sink can ask for more workers.
	reads atomic.Int64
}

// families returns the selected families in the order of their cells.
func (s *snapshotScan) families() []schema.Family {
	families := slices.DeleteFunc(slices.Clone(s.table.Schema.Families), func(f schema.Family) bool {
		return len(s.Columns) > 0 && !slices.ContainsFunc(s.Columns, func(c schema.Column) bool { return c.Family == f.Name })
	})
	slices.SortFunc(families, func(a, b schema.Family) int { return strings.Compare(a.Name, b.Name) })
	return families
}

// qualifiers returns a family's selected columns, or none for all.
func (s *snapshotScan) qualifiers(family string) (qualifiers [][]byte) {
	for _, column := range s.Columns {
		if column.Family != family {
			continue
		}
		if column.Qualifier == nil {
			return nil
		}
		qualifiers = append(qualifiers, column.Qualifier)
	}
	return qualifiers
}

func (s *snapshotScan) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan := mapreduce.Plan{
		Keys: s.rows(),
		Traits: mapreduce.Traits{
			Order: mapreduce.Sorted, Markers: s.Raw, Families: s.table.Schema.FamilyNames(), Schema: s.table.Schema,
			SplitPoints: s.table.Borders(), ClusterID: s.table.ClusterID,
		},
	}
	var err error
	// With no cluster to ask, cells that have labels are taken to come from one that enforces them.
	if s.security.Visibility = true; s.home != nil {
		if s.security, err = s.home.Security(ctx); err != nil {
			return plan, err
		}
	}
	plan.Traits.Labels = s.security.Labels
	if err := s.narrow(&plan.Traits); err != nil {
		return plan, err
	}
	if err := s.check(); err != nil {
		return plan, err
	}
	if s.now, err = scanTime(ctx); err != nil {
		return plan, err
	}
	s.workers, plan.Fingerprint = settings.Workers(0), s.fingerprint()
	plan.Workers = workersAt(ctx, s.table.Root)
	plan.Splits, err = s.split(ctx, plan.Keys, settings)
	return plan, err
}

// scanTime returns the one time by which all files of a step are read.
func scanTime(ctx context.Context) (time.Time, error) {
	return journal.Pin(ctx, "time of the scan", func() (time.Time, error) { return time.Now(), nil })
}

// fingerprint tells a snapshot from another of its name, and a stopped cluster's
// files from those that it has after a restart.
func (s *snapshotScan) fingerprint() string {
	sum := sha256.New()
	for _, region := range s.table.Regions {
		fmt.Fprintln(sum, region.Rows)
		for _, file := range s.files(region) {
			fmt.Fprintln(sum, file.String(), file.Size)
		}
	}
	return string(sum.Sum(nil))
}

// check refuses what would not give a server's answer.
func (s *snapshotScan) check() error {
	if s.Authorizations != nil && s.security.Labels == nil {
		return errors.New("files hold visibility labels as numbers, and no cluster tells this user their names; read the live table, or give no authorizations to read every cell")
	}
	if err := s.checkRaw(); err != nil {
		return err
	}
	for _, family := range s.families() {
		if err := store.Check(family, s.Raw); err != nil {
			return fmt.Errorf("table %s: %w; read the live table, or leave that family out", s.table.Schema.Name, err)
		}
	}
	return nil
}

func (s *snapshotScan) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) (err error) {
	rows, regions := task.Split.Keys, s.table.Regions
	region := regions[sort.Search(len(regions), func(i int) bool { return regions[i].Rows.StopsAfter(rows.Start) })]
	families := s.families()
	files, err := openRegion(ctx, region, families)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, files.close()) }()

	workers := max(s.workers, int(s.reads.Add(1)))
	defer s.reads.Add(-1)
	query := store.Query{
		Rows: rows, Time: s.Time, Versions: s.Versions, Raw: s.Raw, Labels: s.security.Visibility, Now: s.now.UnixMilli(),
		ReadAhead: min(max(readAheadBudget/max(1, workers*len(files.handles)), minReadAhead), maxReadAhead),
	}
	// Only an object store makes a read wait long enough to be worth a stream's extra copy.
	if strings.HasPrefix(s.table.Root.Scheme(), "s3") && query.ReadAhead >= streamMemory {
		query.ReadAhead = streamPiece
		files.prefetch()
	}
	scanners := make([]*store.Scanner, len(families))
	for i, family := range families {
		query.Qualifiers = s.qualifiers(family.Name)
		scanners[i] = store.NewScanner(family, files.stores[i], query)
	}
	read := store.ReadRows
	if s.rowKeysOnly {
		read = store.ReadRowKeys
	}
	return task.ReadRows(emit, func(emit cell.Emit) error {
		return read(scanners, func(batch cell.Batch) error {
			task.SetProgress(min(1, float64(files.bytesRead.Load())/float64(task.Split.Size+1)))
			return emit(batch)
		})
	})
}
