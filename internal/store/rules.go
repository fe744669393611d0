package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
)

// rules decide which cells a scan returns. They are shown each cell in order,
// and told where rows and columns start.
type rules struct {
	raw, labels bool
	qualifiers  [][]byte // ascending
	time        cell.TimeRange
	// markerTime holds the markers that count.
	markerTime cell.TimeRange
	// A version before oldest has outlived the family's time to live.
	now, oldest              int64
	minVersions, maxVersions int

	// The family's markers in this row.
	familyDeleted   bool
	familyDeletedAt int64
	deletedVersions []int64 // descending
	labelled        labelledMarkers

	column columnState
}

type columnState struct {
	// closed says that no further version is returned. Markers are still read,
	// since the family's lie among the versions of the empty qualifier.
	closed   bool
	versions int
	// last is the cell returned last.
	lastType      cell.Type
	lastTimestamp int64
	lastLabelled  bool
	// The markers without labels: of all further versions, and of the one at deletedAt.
	deleted, versionDeleted bool
	deletedAt               int64
}

func newRules(family schema.Family, query Query) rules {
	r := rules{
		raw: query.Raw, labels: query.Labels, time: query.Time, markerTime: query.Time,
		qualifiers: slices.SortedFunc(slices.Values(query.Qualifiers), bytes.Compare),
		now:        query.Now, oldest: math.MinInt64,
		minVersions: family.MinVersions(), maxVersions: family.Versions(),
	}
	if query.Versions > 0 {
		r.maxVersions = min(r.maxVersions, query.Versions)
	}
	if !family.KeepsDeletedCells() {
		r.markerTime.End = 0 // a delete then changes the past too
	}
	if ttl := family.TTL(); ttl != schema.Forever && !query.Raw {
		r.oldest = query.Now - ttl.Milliseconds()
	}
	return r
}

// needs reports whether a file with these timestamps can affect the result.
// Markers that reach back in time are no exception: a file that has one states
// 0 as its least timestamp.
func (r *rules) needs(least, greatest int64) bool {
	return greatest >= r.time.Start && (r.time.End == 0 || least < r.time.End) &&
		(greatest >= r.oldest || r.minVersions > 0)
}

func (r *rules) startRow() {
	r.familyDeleted, r.deletedVersions, r.labelled.family = false, r.deletedVersions[:0], r.labelled.family[:0]
}

func (r *rules) startColumn(key cell.Key) {
	r.column = columnState{closed: len(r.qualifiers) > 0 && !r.names(key)}
	r.labelled.column = r.labelled.column[:0]
}

func (r *rules) names(key cell.Key) bool {
	_, found := slices.BinarySearchFunc(r.qualifiers, key.Qualifier(), bytes.Compare)
	return found
}

// untroubled reports whether the rest of the row is free of family markers and a list of columns.
func (r *rules) untroubled() bool {
	return !r.familyDeleted && len(r.deletedVersions)+len(r.labelled.family)+len(r.qualifiers) == 0
}

// plain reports whether c is sure to be admitted as the first cell of a column in an untroubled row.
func (r *rules) plain(c cell.Cell, key cell.Key) bool {
	timestamp := key.Timestamp()
	return key.Type() == cell.Put && timestamp >= r.oldest && r.time.Contains(timestamp) && len(c.Tags()) == 0
}

// admit reports whether the scan returns c, whose key is given.
func (r *rules) admit(c cell.Cell, key cell.Key) bool {
	timestamp, kind, column := key.Timestamp(), key.Type(), &r.column
	labelled := false
	if tags := c.Tags(); len(tags) > 0 {
		if expiredByTag(tags, timestamp, r.now) {
			return false
		}
		labelled = r.labels && tags.Has(cell.TagVisibility)
	}
	if r.raw {
		// Markers with equal keys and other labels hide other cells.
		repeated := kind == column.lastType && timestamp == column.lastTimestamp && (kind == cell.Put || !labelled && !column.lastLabelled)
		column.lastType, column.lastTimestamp, column.lastLabelled = kind, timestamp, labelled
		return !repeated && r.time.Contains(timestamp)
	}
	if kind != cell.Put {
		r.noteMarker(c, labelled)
		return false
	}
	if column.closed || column.lastType != 0 && timestamp == column.lastTimestamp || !r.time.Contains(timestamp) {
		return false
	}
	if labelled {
		if r.labelled.hide(c) {
			return false
		}
	} else if column.deleted || column.versionDeleted && timestamp == column.deletedAt ||
		r.familyDeleted && timestamp <= r.familyDeletedAt || len(r.deletedVersions) > 0 && r.versionDeleted(timestamp) {
		return false
	}
	column.versions++
	column.lastType, column.lastTimestamp = kind, timestamp
	column.closed = column.versions >= r.maxVersions
	if timestamp >= r.oldest {
		return true
	}
	column.closed = column.closed || column.versions >= r.minVersions
	// Where a scan names columns, HBase returns the version that closes one, even
	// if MIN_VERSIONS newer ones came before it.
	return column.versions <= r.minVersions || len(r.qualifiers) > 0 && r.minVersions > 0
}

func (r *rules) noteMarker(marker cell.Cell, labelled bool) {
	timestamp := marker.Timestamp()
	if !r.markerTime.Contains(timestamp) {
		return
	}
	if labelled {
		r.labelled.add(marker)
		return
	}
	switch marker.Type() {
	case cell.Delete:
		r.column.versionDeleted, r.column.deletedAt = true, timestamp
	case cell.DeleteColumn:
		r.column.deleted = true
	case cell.DeleteFamilyVersion:
		r.deletedVersions = append(r.deletedVersions, timestamp)
	case cell.DeleteFamily:
		if !r.familyDeleted || timestamp > r.familyDeletedAt {
			r.familyDeleted, r.familyDeletedAt = true, timestamp
		}
	}
}

func (r *rules) versionDeleted(timestamp int64) bool {
	_, found := slices.BinarySearchFunc(r.deletedVersions, timestamp, func(a, b int64) int { return cmp.Compare(b, a) })
	return found
}

// expiredByTag reports whether a cell has outlived a time to live of its own. The sum
// overflows as it does in HBase.
func expiredByTag(tags cell.Tags, timestamp, now int64) bool {
	for kind, payload := range tags.All() {
		if kind == cell.TagTTL && len(payload) == 8 {
			return timestamp+int64(binary.BigEndian.Uint64(payload)) < now
		}
	}
	return false
}
