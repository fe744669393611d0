package cellcounter

import (
	"bytes"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/hbmr/hbmr/cell"
)

// census builds the profile of one split's cells.
type census struct {
	profile Profile
	top     int
	// lines, if set, gets the split's part of the report.
	lines *lineWriter
	// region is the one being read, and borders are those after it.
	region  *Region
	borders [][]byte

	// The row, family and column being read. Any of them may span batches.
	row        Row
	family     *Family
	familyHash uint64
	column     *columnSlot
	versions   Totals

	// recent adds up columns by a hash of their name, and passes a column on
	// when another takes its slot. So memory does not grow with their number.
	recent [2048]columnSlot
	// long is the slot for all qualifiers beyond MaxQualifier.
	long columnSlot
}

type columnSlot struct {
	family, qualifier []byte
	totals            Totals
	// label is the column's name in the report, once it has been needed.
	label []byte
}

func newCensus(top int, borders [][]byte, lines *lineWriter) *census {
	return &census{top: top, borders: borders, lines: lines}
}

// Write counts cells that follow those already written.
func (c *census) Write(batch cell.Batch) error {
	for rest := batch.Cells; len(rest) > 0; {
		var next cell.Cell
		next, rest = rest.Cut()
		key := next.Key()
		row, family, qualifier := key.Row(), key.Family(), key.Qualifier()
		sameRow := c.column != nil && bytes.Equal(row, c.row.Key)
		sameFamily := c.column != nil && bytes.Equal(family, c.family.Name)
		if !sameRow || !sameFamily || !bytes.Equal(qualifier, c.column.qualifier) {
			c.endColumn()
			if !sameRow {
				c.endRow()
				c.row = Row{Key: append(c.row.Key[:0], row...)}
				c.findRegion(row)
				c.lines.startRow(row)
			}
			if !sameFamily {
				c.family, c.familyHash = c.profile.family(family), xxhash.Sum64(family)
			}
			if !sameRow || !sameFamily {
				c.family.Rows++
			}
			c.startColumn(family, qualifier)
		}
		size := int64(len(next))
		c.versions.Cells++
		c.versions.Bytes += size
		if largest := c.profile.LargestCells; c.top > 0 && (len(largest) < c.top || mayOutrank(size, row, &largest[c.top-1])) {
			c.profile.LargestCells = rank(largest, c.top, Cell{row, family, qualifier, key.Timestamp(), size})
		}
	}
	return c.lines.failure()
}

// mayOutrank rules out most cells cheaply. Rows ascend, so a cell of a later
// row loses a tie.
func mayOutrank(size int64, row []byte, other *Cell) bool {
	return size > other.Bytes || size == other.Bytes && bytes.Equal(row, other.Row)
}

// findRegion lists a region at its first row. A split spans several regions
// when a filter needs the whole table read as one.
func (c *census) findRegion(row []byte) {
	if c.region != nil && (len(c.borders) == 0 || bytes.Compare(row, c.borders[0]) < 0) {
		return
	}
	c.borders = c.borders[sort.Search(len(c.borders), func(i int) bool { return bytes.Compare(c.borders[i], row) > 0 }):]
	c.profile.Regions = append(c.profile.Regions, Region{Start: bytes.Clone(row)})
	c.region = &c.profile.Regions[len(c.profile.Regions)-1]
}

func (c *census) startColumn(family, qualifier []byte) {
	slot := &c.long
	if len(qualifier) <= MaxQualifier {
		slot = &c.recent[(xxhash.Sum64(qualifier)+c.familyHash)%uint64(len(c.recent))]
	}
	if !bytes.Equal(slot.qualifier, qualifier) || !bytes.Equal(slot.family, family) {
		c.passOn(slot)
		slot.family, slot.qualifier = append(slot.family[:0], family...), append(slot.qualifier[:0], qualifier...)
	}
	c.column, c.versions = slot, Totals{}
}

func (c *census) endColumn() {
	if c.column == nil {
		return
	}
	c.versions.MaxVersions = c.versions.Cells
	c.family.add(c.versions)
	c.region.add(c.versions)
	c.profile.Totals.add(c.versions)
	c.column.totals.add(c.versions)
	c.column.totals.Rows++
	c.row.Cells += c.versions.Cells
	c.row.Bytes += c.versions.Bytes
	c.lines.addVersions(c.column, c.versions.Cells)
}

func (c *census) endRow() {
	if c.row.Cells > 0 {
		c.profile.Rows++
		c.region.Rows++
		c.profile.LargestRows = rank(c.profile.LargestRows, c.top, c.row)
	}
}

// passOn empties a slot into the profile and the report.
func (c *census) passOn(slot *columnSlot) {
	if slot.totals.Cells > 0 {
		c.profile.family(slot.family).addColumn(slot.qualifier, slot.totals)
		c.lines.addColumn(slot)
		slot.totals, slot.label = Totals{}, slot.label[:0]
	}
}

func (c *census) finish() (*Profile, error) {
	c.endColumn()
	c.endRow()
	c.passOn(&c.long)
	for i := range c.recent {
		c.passOn(&c.recent[i])
	}
	return &c.profile, c.lines.finish(&c.profile)
}
