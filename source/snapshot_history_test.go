package source

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// historyStep is an operation of testdata/Histories.java.
type historyStep struct {
	Op, Table, Snapshot string
	Key                 []byte
	Cells               []testcluster.Cell
	Schema              testcluster.Table
}

// history is the random past of a table, which ends with a snapshot of the same
// name. It draws from few keys and times, so that cells often meet.
type history struct {
	*rand.Rand
	seed     uint64
	table    string
	families []testcluster.Family
	steps    []historyStep
	// recent is a timestamp that no family's time to live has reached.
	recent int64
	values int
	cloned bool
}

const historyRows = 24

func oneOf[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

func newHistory(seed uint64, table string) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed, table: table, recent: time.Now().Add(-time.Hour).UnixMilli()}
	for _, name := range []string{"f", "g", "g2"}[:oneOf(h, 1, 1, 2, 2, 3)] {
		h.families = append(h.families, h.family(name))
	}
	compacts, border := h.IntN(3) == 0, h.row()
	schema := testcluster.Table{Families: h.families, Attributes: map[string]string{
		"COMPACTION_ENABLED":            fmt.Sprint(compacts),
		"hbase.hstore.compaction.min":   oneOf(h, "2", "10"),
		"hbase.store.file-tracker.impl": oneOf(h, "DEFAULT", "DEFAULT", "FILE"),
	}}
	// A table is divided if it has the border, and reshaping turns that round.
	divided := h.IntN(3) == 0
	if divided {
		schema.Splits = [][]byte{border}
	}
	reshape := func() {
		h.add(historyStep{Op: map[bool]string{true: "merge", false: "split"}[divided], Key: border})
		divided = !divided
	}
	h.add(historyStep{Op: "create", Schema: schema})
	if compacts {
		h.change(2)
		if h.IntN(3) == 0 {
			reshape()
		}
		h.add(historyStep{Op: "compact"})
		// From here on files stay as they are: references last, and the server
		// answers from the files that the snapshot names.
		h.add(historyStep{Op: "freeze"})
	}
	h.change(1 + h.IntN(3))
	switch h.IntN(8) {
	case 0, 1, 2:
		reshape()
	case 3:
		h.clone()
	case 4:
		reshape()
		h.clone()
	case 5:
		h.clone()
		reshape()
	}
	h.change(h.IntN(2))
	h.add(historyStep{Op: "write", Cells: h.cells(h.families)})
	h.add(historyStep{Op: "snapshot", Snapshot: h.table})
	return h
}

func (h *history) add(step historyStep) {
	step.Table = h.table
	h.steps = append(h.steps, step)
}

func (h *history) clone() {
	origin := h.table
	h.add(historyStep{Op: "snapshot", Snapshot: origin})
	h.table, h.cloned = origin+"-clone.1", true
	h.add(historyStep{Op: "clone", Snapshot: origin})
}

// change adds that many rounds of store files.
func (h *history) change(rounds int) {
	for range rounds {
		if h.IntN(4) == 0 {
			h.add(historyStep{Op: "load", Cells: h.cells([]testcluster.Family{oneOf(h, h.families...)})})
			continue
		}
		h.add(historyStep{Op: "write", Cells: h.cells(h.families)})
		h.add(historyStep{Op: "flush"})
	}
}

func (h *history) family(name string) testcluster.Family {
	versions := oneOf(h, 1, 2, 3, 100)
	settings := map[string]string{
		"VERSIONS":            fmt.Sprint(versions),
		"KEEP_DELETED_CELLS":  oneOf(h, "FALSE", "FALSE", "TRUE", "TTL"),
		"DATA_BLOCK_ENCODING": oneOf(h, "NONE", "PREFIX", "DIFF", "FAST_DIFF", "FAST_DIFF", "ROW_INDEX_V1"),
		"COMPRESSION":         oneOf(h, "NONE", "GZ", "SNAPPY", "LZ4", "ZSTD"),
		"BLOOMFILTER":         oneOf(h, "NONE", "ROW", "ROWCOL"),
		"BLOCKSIZE":           oneOf(h, "1024", "1024", "65536"),
	}
	if h.IntN(2) == 0 {
		settings["TTL"], settings["MIN_VERSIONS"] = "86400", fmt.Sprint(h.IntN(min(versions, 3)))
	}
	if h.IntN(5) == 0 {
		settings["IS_MOB"], settings["MOB_THRESHOLD"] = "true", "20"
	}
	return testcluster.Family{Name: name, Settings: settings}
}

func historyRow(n int) []byte {
	return fmt.Appendf(nil, "%c%s", 'a'+n/4, []string{"", "\x00", "1", "\xFF" + strings.Repeat("long", 40)}[n%4])
}

func (h *history) row() []byte { return historyRow(h.IntN(historyRows)) }

func (h *history) qualifier() []byte { return []byte(oneOf(h, "", "p", "pq", "q", "\xFE")) }

func (h *history) timestamp() int64 { return oneOf(h, 0, h.recent, h.recent) + h.Int64N(5) }

func (h *history) cells(families []testcluster.Family) []testcluster.Cell {
	const day = 24 * 60 * 60 * 1000
	cells := make([]testcluster.Cell, oneOf(h, 5, 100, 400)*len(families))
	// Some rounds hold a single time, so that a time range can rule out their files.
	narrow, only := h.IntN(4) == 0, h.timestamp()
	for i := range cells {
		row := h.IntN(historyRows)
		c := testcluster.Cell{
			Row: historyRow(row), Family: oneOf(h, families...).Name, Qualifier: h.qualifier(), Timestamp: h.timestamp(), Type: testcluster.Put,
		}
		if narrow {
			c.Timestamp = only
		}
		// A server can miss a family marker behind a cell with an empty qualifier,
		// depending on where its blocks end. So a row has one or the other.
		familyMarkers := row%3 == 0
		for familyMarkers && len(c.Qualifier) == 0 {
			c.Qualifier = h.qualifier()
		}
		switch choice := h.IntN(40); {
		case choice < 2 && familyMarkers:
			c.Type, c.Qualifier = oneOf(h, testcluster.DeleteFamily, testcluster.DeleteFamilyVersion), nil
		case choice < 6:
			c.Type = oneOf(h, testcluster.Delete, testcluster.Delete, testcluster.DeleteColumn)
			// To leave an empty qualifier, a server seeks the key with the next lower
			// type. If a cell has that very key, a scan or compaction spins for ever.
			if len(c.Qualifier) == 0 {
				c.Type = testcluster.DeleteColumn
			}
		default:
			h.values++
			unique := fmt.Sprint(oneOf(h, "x", "y"), h.values)
			c.Value = []byte(oneOf(h, "", "x", unique, unique, unique+strings.Repeat(".", h.IntN(200))))
			c.TTL = oneOf[int64](h, 0, 0, 0, 0, 0, 0, 0, 1, 10*day, 100*365*day)
		}
		cells[i] = c
	}
	return cells
}

func (h *history) scan() (scan testcluster.Scan) {
	sometimes := func() bool { return h.IntN(3) == 0 }
	scan.Raw = h.IntN(5) == 0
	if sometimes() {
		first := h.IntN(historyRows)
		scan.Start, scan.Stop = oneOf(h, nil, historyRow(first)), oneOf(h, nil, historyRow(first+1+h.IntN(8)))
	}
	for _, family := range h.families {
		switch h.IntN(6) {
		case 0:
			scan.Columns = append(scan.Columns, testcluster.Column{Family: family.Name})
		case 1:
			for n := 1 + h.IntN(3); n > 0 && !scan.Raw; n-- {
				scan.Columns = append(scan.Columns, testcluster.Column{Family: family.Name, Qualifier: h.qualifier()})
			}
		}
	}
	if h.IntN(2) == 0 {
		a, b := h.timestamp(), h.timestamp()
		scan.MinTime, scan.MaxTime = oneOf(h, 0, min(a, b)), oneOf(h, 0, max(a, b)+1)
	}
	// A raw scan that skips the rest of a column can spin a server's handler for ever.
	if scan.Raw {
		return scan
	}
	scan.Versions = oneOf(h, 0, 0, 1, 2)
	if sometimes() {
		scan.Filter = h.filter()
		if sometimes() {
			scan.Filter += oneOf(h, " AND ", " OR ") + h.filter()
		}
	}
	return scan
}

// filter leaves out PrefixFilter, with which a server of HBase 2.6.4 can throw.
func (h *history) filter() string {
	return oneOf(h,
		"FirstKeyOnlyFilter()", "KeyOnlyFilter()", "RowFilter(=, 'binaryprefix:b')", "ColumnPrefixFilter('p')",
		"QualifierFilter(!=, 'binary:p')", "RowFilter(>, 'binary:c')", "FamilyFilter(=, 'binaryprefix:g')",
		"ValueFilter(=, 'binaryprefix:x')", "ValueFilter(>, 'binary:x')",
		"SingleColumnValueFilter('f', 'q', =, 'binaryprefix:x', true, true)",
		fmt.Sprintf("TimestampsFilter(%d, %d)", h.timestamp(), h.timestamp()))
}
