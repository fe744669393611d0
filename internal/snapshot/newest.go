package snapshot

import (
	"bytes"
	"slices"
)

type datedRegion struct {
	Region
	id uint64
}

// newest returns the regions that share no row with a region of a higher id.
func newest(regions []datedRegion) []Region {
	slices.SortFunc(regions, func(a, b datedRegion) int { return bytes.Compare(a.Rows.Start, b.Rows.Start) })
	replaced := make([]bool, len(regions))
	var kept []Region
	for i, region := range regions {
		for j := i + 1; j < len(regions) && region.Rows.StopsAfter(regions[j].Rows.Start); j++ {
			replaced[i] = replaced[i] || region.id < regions[j].id
			replaced[j] = replaced[j] || regions[j].id < region.id
		}
		if !replaced[i] {
			kept = append(kept, region.Region)
		}
	}
	return kept
}
