package job

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/hbmr/hbmr/mapreduce"
)

// Partitions, and several outputs, share a sort. Their number comes before each row.
const (
	partSize = 2
	maxParts = math.MaxUint16
)

func appendPart(row []byte, part int) []byte { return binary.BigEndian.AppendUint16(row, uint16(part)) }

// Partition deals keys to reducing tasks. Each task gets its keys in ascending
// order. Where reducers write equal cells, the higher [Task.Index] wins.
type Partition struct {
	kind    partitionKind
	borders [][]byte
	table   string
	count   int
}

type partitionKind int

const (
	evenRanges partitionKind = iota
	givenRanges
	regionRanges
	hashed
)

// ByRange gives a task to each range of keys between the borders.
func ByRange(borders ...[]byte) Partition { return Partition{kind: givenRanges, borders: borders} }

// ByRegion gives a task to the keys in each region of an existing table, on the
// cluster of the outputs.
func ByRegion(table string) Partition { return Partition{kind: regionRanges, table: table} }

// ByHash spreads the keys over 1 to 65,535 tasks. It suits reducers whose cost
// lies in a narrow range of keys.
func ByHash(tasks int) Partition { return Partition{kind: hashed, count: tasks} }

// of returns the number that comes before a key in the sort.
func (p *Partition) of(key []byte) int {
	if p.kind != hashed {
		return 0
	}
	return int(xxhash.Sum64(key) % uint64(p.count))
}

// partitions returns how the sorted pairs are to be divided.
func (r *run) partitions(ctx context.Context) (mapreduce.Needs, error) {
	p, needs := r.Partition, mapreduce.Needs{Borders: [][]byte{}, MaxPieces: 1}
	switch p.kind {
	case evenRanges:
		return mapreduce.Needs{}, nil
	case hashed:
		if p.count < 1 || p.count > maxParts {
			return needs, fmt.Errorf("ByHash has %d tasks; it takes 1 to %d", p.count, maxParts)
		}
		for part := 1; part < p.count; part++ {
			needs.Borders = append(needs.Borders, appendPart(nil, part))
		}
	case regionRanges:
		client, name, err := r.session.TargetCluster(ctx, p.table)
		if err != nil {
			return needs, err
		}
		regions, err := client.Regions(ctx, name)
		if err != nil {
			return needs, err
		}
		p.borders = regions.Borders()
	}
	for _, border := range slices.SortedFunc(slices.Values(p.borders), bytes.Compare) {
		needs.Borders = append(needs.Borders, append(appendPart(nil, 0), border...))
	}
	return needs, nil
}
