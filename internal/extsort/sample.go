package extsort

import (
	"bytes"
	"slices"
	"sort"

	"github.com/hbmr/hbmr/cell"
)

// Sample estimates how a sorter's cells are spread over the rows. Its sizes
// are bytes of cells, superseded ones included.
type Sample struct {
	points []point // by row
	total  int64
}

type point struct {
	row []byte
	// before is the size of the cells that precede the point.
	before int64
}

// Sample gathers the marks of a sealed sorter's runs.
func (s *Sorter) Sample() Sample {
	var points []point
	var marked int64
	for _, r := range s.runs() {
		for i, m := range r.index.marks {
			points = append(points, point{r.index.row(i), m.position - r.index.lastPosition(i)})
		}
		marked += r.index.lastPosition(len(r.index.marks))
	}
	slices.SortFunc(points, func(a, b point) int { return bytes.Compare(a.row, b.row) })
	var sum int64
	for i, p := range points {
		sum += p.before
		points[i].before = int64(float64(sum) / float64(marked+1) * float64(s.cellBytes))
	}
	return Sample{points: points, total: s.cellBytes}
}

// Size estimates the cells within keys.
func (s Sample) Size(keys cell.Range) int64 {
	low, high := s.bounds(keys)
	return high - low
}

// bounds returns the sizes of what precedes each end of keys.
func (s Sample) bounds(keys cell.Range) (low, high int64) {
	before := func(row []byte) int64 {
		n := sort.Search(len(s.points), func(i int) bool { return bytes.Compare(s.points[i].row, row) >= 0 })
		if n == 0 {
			return 0
		}
		return s.points[n-1].before
	}
	if len(keys.Stop) == 0 {
		return before(keys.Start), s.total
	}
	return before(keys.Start), before(keys.Stop)
}

// Divide returns ascending rows inside keys that cut it into pieces of about
// equal size. There are fewer where large rows or a thin sample allow no more.
func (s Sample) Divide(keys cell.Range, pieces int) [][]byte {
	low, high := s.bounds(keys)
	var rows [][]byte
	for piece := 1; piece < pieces; piece++ {
		wanted := low + (high-low)/int64(pieces)*int64(piece)
		n := sort.Search(len(s.points), func(i int) bool { return s.points[i].before >= wanted })
		if n == len(s.points) {
			break
		}
		if row := s.points[n].row; keys.StopsAfter(row) && bytes.Compare(row, keys.Start) > 0 {
			rows, keys.Start = append(rows, bytes.Clone(row)), row
		}
	}
	return rows
}
