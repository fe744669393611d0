package extsort

import (
	"bytes"
	"slices"
)

// Stretch is so many bytes of cells that end about at a row.
type Stretch struct {
	Row  []byte
	Size int64
}

// SampleOf returns the sample of sorted cells that lie elsewhere.
func SampleOf(stretches []Stretch) (s Sample) {
	slices.SortFunc(stretches, func(a, b Stretch) int { return bytes.Compare(a.Row, b.Row) })
	for _, stretch := range stretches {
		s.total += stretch.Size
		s.points = append(s.points, point{stretch.Row, s.total})
	}
	return s
}
