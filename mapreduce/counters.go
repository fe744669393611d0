package mapreduce

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Counter names a figure, as in Hadoop. Groups and names that the Java tools
// have keep their spelling, since scripts search for them.
type Counter struct {
	Group, Name string
}

// Group holds the counters that the Java tools do not have. None of its names
// may end as one of theirs does, or a search for "ROWS=" would find both.
const Group = "hbmr"

// The engine counts the source's output under these names in [Group].
const (
	RowsRead  = "ROWS_READ"
	CellsRead = "CELLS_READ"
	BytesRead = "BYTES_READ"
)

// CountsInput reports whether the counter is one of those three.
func (c Counter) CountsInput() bool {
	return c.Group == Group && (c.Name == RowsRead || c.Name == CellsRead || c.Name == BytesRead)
}

// Counters is a set of figures. Each attempt has its own, so it needs no lock.
type Counters map[Counter]int64

// Add raises a counter, and makes it appear even if n is 0.
func (c Counters) Add(group, name string, n int64) { c[Counter{group, name}] += n }

// AddNonzero leaves a counter out while it is 0, as Java does. Scripts test for its line.
func (c Counters) AddNonzero(group, name string, n int64) {
	if n != 0 {
		c.Add(group, name, n)
	}
}

// Get returns a counter's value.
func (c Counters) Get(group, name string) int64 { return c[Counter{group, name}] }

// Merge adds all of other.
func (c Counters) Merge(other Counters) {
	for counter, n := range other {
		c[counter] += n
	}
}

// Sorted returns the counters by group and name.
func (c Counters) Sorted() []Counter {
	return slices.SortedFunc(maps.Keys(c), func(a, b Counter) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Name, b.Name))
	})
}

// MarshalJSON writes an object of groups, each an object of names.
func (c Counters) MarshalJSON() ([]byte, error) {
	groups := map[string]map[string]int64{}
	for counter, n := range c {
		if groups[counter.Group] == nil {
			groups[counter.Group] = map[string]int64{}
		}
		groups[counter.Group][counter.Name] = n
	}
	return json.Marshal(groups)
}
