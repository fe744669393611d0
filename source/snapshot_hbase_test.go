package source

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

const (
	// seedsPerRound bounds the tables that exist at a time.
	seedsPerRound = 30
	scansPerSeed  = 24
)

// HBMR_SEEDS=FIRST-LAST chooses the histories.
func TestDirectReadsEqualTheServers(t *testing.T) {
	var first, last uint64
	if _, err := fmt.Sscanf(cmp.Or(os.Getenv("HBMR_SEEDS"), "1-8"), "%d-%d", &first, &last); err != nil || last < first {
		t.Fatalf("HBMR_SEEDS is not FIRST-LAST: %v", err)
	}
	d := differential{cluster: testcluster.Main(t)}
	config, err := conf.Load(d.cluster.ConfDir)
	noError(t, err)
	resolver := storage.NewResolver(config)
	defer func() { noError(t, resolver.Close()) }()
	d.root, err = resolver.Resolve(d.cluster.HDFS + "/hbase")
	noError(t, err)
	for ; first <= last; first += seedsPerRound {
		d.round(t, first, min(last, first+seedsPerRound-1))
		t.Logf("%d seeds agree, in %d scans of %d cells, with %d references and %d links",
			d.seeds.Load(), d.seeds.Load()*scansPerSeed, d.cells.Load(), d.references.Load(), d.links.Load())
	}
	if d.cells.Load() == 0 {
		t.Error("no cell was compared")
	}
}

type differential struct {
	cluster                         *testcluster.Cluster
	root                            storage.Path
	seeds, cells, references, links atomic.Int64
}

func (d *differential) round(t *testing.T, first, last uint64) {
	var histories []*history
	var script [][]historyStep
	for seed := first; seed <= last; seed++ {
		h := newHistory(seed, fmt.Sprintf("seed%d_%s", seed, strings.ToLower(rand.Text()[:8])))
		histories, script = append(histories, h), append(script, h.steps)
	}
	defer d.remove(t, slices.Concat(script...))
	content, err := json.Marshal(script)
	noError(t, err)
	file := filepath.Join(t.TempDir(), "histories.json")
	noError(t, os.WriteFile(file, content, 0o600))
	d.cluster.RunJava(t, "testdata/Histories.java", file)
	var group errgroup.Group
	group.SetLimit(4)
	for _, h := range histories {
		group.Go(func() error {
			t.Run(fmt.Sprint("seed ", h.seed), func(t *testing.T) { d.compare(t, h) })
			return nil
		})
	}
	noError(t, group.Wait())
}

// remove drops the tables and snapshots that the steps made.
func (d *differential) remove(t *testing.T, steps []historyStep) {
	var group sync.WaitGroup
	for _, step := range steps {
		group.Go(func() {
			var err error
			switch step.Op {
			case "create", "clone":
				err = d.cluster.Fixture().Drop(step.Table)
			case "snapshot":
				err = snapshot.Folder(d.root).Join(step.Snapshot).RemoveAll(t.Context())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func (d *differential) compare(t *testing.T, h *history) {
	files, err := snapshot.Load(t.Context(), d.root, h.table)
	noError(t, err)
	d.noteShapes(files)
	for i := range scansPerSeed {
		var scan testcluster.Scan
		switch i {
		case 0:
		case 1:
			// Opening files on HDFS would be most of the work of the other scans.
			// But HBase 2.6.4 leaves a clone's MOB files out of its snapshot's manifest.
			if scan.Raw = true; !h.cloned || !slices.ContainsFunc(files.Schema.Families, schema.Family.HasMOB) {
				files = d.copyToDisk(t, files)
			}
		default:
			scan = h.scan()
		}
		want, settings := d.served(t, h.table, scan), mapreduce.Settings{SplitSize: oneOf[int64](h, 0, 0, 3000)}
		for _, rowKeysOnly := range []bool{false, true} {
			got, err := readSource(t, snapshotCells(Table{files: &files.Table, Selection: selectionOf(t, scan)}, rowKeysOnly), settings)
			noError(t, err)
			if difference := firstDifference(describeCells(got, rowKeysOnly), describeCells(want, rowKeysOnly)); difference != "" {
				t.Fatalf("scan %d, row keys only %t: %s\nscan: %+v\nfamilies: %v", i, rowKeysOnly, difference, scan, h.families)
			}
		}
		var tally cell.Tally
		tally.Add(want)
		d.cells.Add(tally.Cells)
	}
	d.seeds.Add(1)
}

func (d *differential) noteShapes(files *snapshot.Snapshot) {
	for _, region := range files.Regions {
		for _, file := range slices.Concat(slices.Collect(maps.Values(region.Stores))...) {
			if file.Half != snapshot.Whole {
				d.references.Add(1)
			}
			if strings.Contains(file.Name, "=") {
				d.links.Add(1)
			}
		}
	}
}

// copyToDisk returns a local copy of a snapshot.
func (d *differential) copyToDisk(t *testing.T, from *snapshot.Snapshot) *snapshot.Snapshot {
	root := localRoot(t)
	info, err := from.Info(from.Name, true)
	noError(t, err)
	writeLocal(t, snapshot.Folder(root).Join(from.Name, snapshot.InfoFile), info)
	writeLocal(t, snapshot.Folder(root).Join(from.Name, snapshot.ManifestFile), from.Manifest)
	for _, entry := range from.Files {
		file, err := entry.Open(t.Context())
		noError(t, err)
		content := make([]byte, file.Size())
		_, err = file.ReadAt(content, 0)
		noError(t, errors.Join(err, file.Close()))
		writeLocal(t, entry.Archived(root), content)
	}
	copied, err := snapshot.Load(t.Context(), root, from.Name)
	noError(t, err)
	return copied
}

// served returns the server's answer.
func (d *differential) served(t *testing.T, table string, scan testcluster.Scan) (cells cell.Block) {
	from := scan.MinTime
	if scan.Raw {
		scan.MinTime = 0 // it would make the server skip the rest of a column
	}
	for _, c := range d.cluster.Cells(t, table, scan) {
		if !scan.Raw || c.Timestamp >= from {
			cells = cells.Append(&cell.Fields{
				Row: c.Row, Family: []byte(c.Family), Qualifier: c.Qualifier,
				Timestamp: c.Timestamp, Type: cell.Type(c.Type), Value: c.Value, Tags: c.Tags,
			})
		}
	}
	return cells
}

func selectionOf(t *testing.T, scan testcluster.Scan) Selection {
	selection := Selection{
		Ranges: []cell.Range{{Start: scan.Start, Stop: scan.Stop}},
		Time:   cell.TimeRange{Start: scan.MinTime, End: scan.MaxTime}, Versions: scan.Versions, Raw: scan.Raw,
	}
	for _, column := range scan.Columns {
		selection.Columns = append(selection.Columns, schema.Column(column))
	}
	if scan.Filter != "" {
		var err error
		selection.Filter, err = hbase.ParseFilter(scan.Filter)
		noError(t, err)
	}
	return selection
}

// readSource returns the cells of all splits in order.
func readSource(t *testing.T, input mapreduce.Source, settings mapreduce.Settings) (cells cell.Block, err error) {
	plan, err := input.Plan(t.Context(), settings)
	if err != nil {
		return nil, err
	}
	noError(t, plan.CheckTiling())
	for _, split := range plan.Splits {
		if err := input.Read(t.Context(), &mapreduce.Task{Split: split}, func(batch cell.Batch) error {
			cells = append(cells, batch.Cells...)
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// describeCells returns a line for each cell, or for each row.
func describeCells(cells cell.Block, rowKeysOnly bool) (lines []string) {
	var row []byte
	for c := range cells.Cells() {
		if !rowKeysOnly {
			lines = append(lines, fmt.Sprintf("%s=%q tags %x", c.Key(), c.Value(), []byte(c.Tags())))
		} else if !bytes.Equal(c.Row(), row) {
			lines = append(lines, cell.Escape(c.Row()))
		}
		row = c.Row()
	}
	return lines
}

func firstDifference(got, want []string) string {
	if slices.Equal(got, want) {
		return ""
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Sprintf("got %d and want %d, which differ from number %d:\ngot  %q\nwant %q",
		len(got), len(want), at, got[at:min(at+2, len(got))], want[at:min(at+2, len(want))])
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
