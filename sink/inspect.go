package sink

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// The counters of a table sink, in [mapreduce.Group].
const (
	CellsWritten = "CELLS_STORED"
	// CellsHidden counts the values written that the table's VERSIONS or TTL hides.
	CellsHidden = "CELLS_HIDDEN_BY_TARGET"
)

// inspector looks at one attempt's sorted cells before they are written, for
// what only the cells themselves can reveal.
type inspector struct {
	target   *target
	counters mapreduce.Counters
	families []familyLimits
	family   *familyLimits // of the last cell
	labels   *visibility.Rewriter
	// settled says that the checks of the two schemas left nothing to find.
	settled bool

	column  []byte // of the last value
	version int    // its place in that column, from 1
}

type familyLimits struct {
	name                  []byte
	versions, minVersions int
	oldest                int64 // the earliest timestamp that has not expired
}

func (t *target) newInspector(task *mapreduce.Task) *inspector {
	i := &inspector{
		target: t, counters: task.Counters, family: &familyLimits{}, labels: visibility.NewRewriter(t.relabel),
	}
	i.settled = t.input.Schema != nil && t.input.Families != nil && !t.input.Markers && !t.Allow.Has(loss.Versions) || t.undescribed
	for _, f := range t.schema.Families {
		limits := familyLimits{name: []byte(f.Name), versions: f.Versions(), minVersions: f.MinVersions(), oldest: math.MinInt64}
		if f.TTL() != schema.Forever {
			limits.oldest, i.settled = time.Now().Add(-f.TTL()).UnixMilli(), false
		}
		i.families = append(i.families, limits)
	}
	return i
}

// inspect returns the cells to write, which are valid until the next call.
func (i *inspector) inspect(cells cell.Block) (cell.Block, error) {
	var count, hidden int64
	column, tagged := i.column, false
	for c := range cells.Cells() {
		tagged = tagged || len(c.Tags()) > 0
		if count++; i.settled {
			continue
		}
		key := c.Key()
		if !bytes.Equal(key.Family(), i.family.name) || i.family.name == nil {
			if err := i.switchFamily(key.Family()); err != nil {
				return nil, err
			}
		}
		if key.Type() != cell.Put {
			continue
		}
		if i.version++; !bytes.Equal(key.Column(), column) {
			column, i.version = key.Column(), 1
		}
		if i.version > i.family.versions || i.version > i.family.minVersions && key.Timestamp() < i.family.oldest {
			hidden++
		}
	}
	i.column = append(i.column[:0], column...)
	i.counters.Add(mapreduce.Group, CellsWritten, count)
	if hidden > 0 {
		i.counters.Add(mapreduce.Group, CellsHidden, hidden)
	}
	if tagged {
		return i.protect(cells)
	}
	return cells, nil
}

func (i *inspector) switchFamily(name []byte) error {
	for f := range i.families {
		if bytes.Equal(i.families[f].name, name) {
			i.family = &i.families[f]
			return nil
		}
	}
	return i.target.lacks(string(name))
}

// reportHidden tells the operator about cells that arrived and cannot be read.
func (t *target) reportHidden(receipts []mapreduce.Receipt) {
	var hidden int64
	for _, receipt := range receipts {
		hidden += receipt.Counters.Get(mapreduce.Group, CellsHidden)
	}
	if hidden > 0 {
		t.log.Warn(fmt.Sprintf("the VERSIONS or TTL of %s hides %d of the cells written", t.Name, hidden))
	}
}
