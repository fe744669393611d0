package cellcounter

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hbmr/hbmr/mapreduce"
)

// profiler is a sink that adds up the splits' profiles.
type profiler struct {
	mapreduce.NoOutput
	top     int
	borders [][]byte
	profile Profile
}

func (p *profiler) Check(_ context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	p.borders, p.profile = traits.SplitPoints, newProfile(traits.SplitPoints)
	return mapreduce.Needs{ShortestPiece: time.Second}, nil
}

func (p *profiler) Open(context.Context, *mapreduce.Task) (mapreduce.Writer, error) {
	return profileWriter{newCensus(p.top, p.borders, nil)}, nil
}

func (p *profiler) Commit(_ context.Context, receipts []mapreduce.Receipt) error {
	for _, receipt := range receipts {
		part, err := mapreduce.DecodeOutput[Profile](receipt)
		if err != nil {
			return err
		}
		p.profile.add(&part, p.top)
	}
	return nil
}

type profileWriter struct{ *census }

func (w profileWriter) Finish() (json.RawMessage, error) {
	profile, err := w.finish()
	if err != nil {
		return nil, err
	}
	return json.Marshal(profile)
}

func (profileWriter) Abort() {}
