package source

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// OlderVersions counts, in [mapreduce.Group], the cells that Retime left out.
const OlderVersions = "OLDER_VERSIONS_LEFT_OUT"

// Retime gives the newest version of each column one timestamp, and leaves out
// the older ones, which would have the same key. A cell with a TTL of its own
// still expires when it would have. It refuses delete markers, which would hide
// the cells of their row.
func Retime(input mapreduce.Source, timestamp int64) mapreduce.Source {
	return &retimed{input, timestamp}
}

type retimed struct {
	input     mapreduce.Source
	timestamp int64
}

func (r *retimed) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := r.input.Plan(ctx, settings)
	switch {
	case err != nil:
		return plan, err
	case plan.Traits.Markers:
		return plan, errors.New("delete markers cannot take a new timestamp, at which they would hide the cells copied with them; leave out --all.cells or --timestamp")
	case plan.Traits.Order != mapreduce.Sorted:
		return plan, errors.New("a new timestamp needs input in key order, to find each column's newest version")
	}
	plan.Traits.Versions = 1
	return plan, nil
}

func (r *retimed) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	var out cell.Block
	var column []byte
	var tags cell.Tags
	return r.input.Read(ctx, task, func(batch cell.Batch) error {
		out = out[:0]
		var older int64
		for c := range batch.Cells.Cells() {
			if bytes.Equal(c.Key().Column(), column) {
				older++
				continue
			}
			column = append(column[:0], c.Key().Column()...)
			fields := c.Fields()
			tags = append(tags[:0], fields.Tags...)
			r.keepExpiry(tags, fields.Timestamp)
			fields.Timestamp, fields.Tags = r.timestamp, tags
			out = out.Append(&fields)
		}
		task.Counters.Add(mapreduce.Group, OlderVersions, older)
		if len(out) == 0 {
			return nil
		}
		return emit(cell.Batch{Cells: out, Partial: batch.Partial})
	})
}

// keepExpiry changes TTL tags in place, since they count from the timestamp.
func (r *retimed) keepExpiry(tags cell.Tags, old int64) {
	for kind, payload := range tags.All() {
		if kind != cell.TagTTL || len(payload) != 8 {
			continue
		}
		ttl := int64(binary.BigEndian.Uint64(payload))
		expiry := old + min(ttl, math.MaxInt64-old)
		binary.BigEndian.PutUint64(payload, uint64(expiry-r.timestamp))
	}
}
