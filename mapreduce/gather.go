package mapreduce

import (
	"context"
	"runtime"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// Gathered is all of a source's cells in a sort. It serves a tool that learns
// from its input which sinks it needs, and which of equal keys wins.
type Gathered struct {
	cells sorted
	close func() error
}

// Gather reads a source into a sort, which must be closed. Like [Run], it is a
// step of the job in ctx.
func Gather(ctx context.Context, source Source, settings Settings) (*Gathered, Report, error) {
	ctx, j, err := newJob(ctx, source, settings)
	if err != nil {
		return nil, Report{}, err
	}
	// The sinks are not known yet, and their workers mostly wait.
	const spareReaders = 6
	cells, receipts, err := j.sort(ctx, settings.Workers(runtime.GOMAXPROCS(0)+spareReaders), true)
	if err != nil {
		return nil, Report{}, err
	}
	result := outcome{Gathered: receipts, Counters: cells.counters()}
	report := Report{Splits: j.plan.Splits, Workers: j.workers(), Sorts: true, Counters: result.counters()}
	return &Gathered{cells, func() error { return cells.close(ctx) }}, report, nil
}

// Close frees the sort's memory and, unless a journal keeps it, its disk space.
func (g *Gathered) Close() error { return g.close() }

// Part returns the rows that start with prefix, in order and with all cells of
// equal keys, the later ones first. It is for a mapper that takes the prefix off
// and keeps one cell of a key: traits and needs describe that mapper's output.
func (g *Gathered) Part(prefix []byte, traits Traits, needs Needs) Source {
	return &gatheredPart{g.cells, prefix, traits, needs}
}

type gatheredPart struct {
	cells  sorted
	prefix []byte
	traits Traits
	needs  Needs
}

func (p *gatheredPart) Plan(_ context.Context, settings Settings) (Plan, error) {
	needs := p.needs
	needs.Borders = slices.Clone(needs.Borders)
	for i, border := range needs.Borders {
		needs.Borders[i] = slices.Concat(p.prefix, border)
	}
	rows := cell.PrefixRange(p.prefix)
	j := job{settings: settings, needs: needs}
	splits, _ := planSorted(p.cells.Sample(), rows, needs, nil, p.cells.readers(j.workers()))
	return Plan{Splits: splits, Traits: p.traits, Keys: []cell.Range{rows}}, nil
}

func (p *gatheredPart) Read(ctx context.Context, task *Task, emit cell.Emit) error {
	return readSorted(ctx, p.cells, task, emit)
}
