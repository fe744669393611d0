package mapreduce

import (
	"context"
	"runtime"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/extsort"
)

// Gathered is all of a source's cells in a sort. It serves a tool that learns
// from its input which sinks it needs, and which of equal keys wins.
type Gathered struct {
	sorter *extsort.Sorter
}

// Gather reads a source into a sort, which must be closed.
func Gather(ctx context.Context, source Source, settings Settings) (*Gathered, Report, error) {
	plan, err := source.Plan(ctx, settings)
	if err == nil {
		err = plan.CheckTiling()
	}
	if err != nil {
		return nil, Report{}, err
	}
	j := &job{source: source, settings: settings, plan: plan}
	// The sinks are not known yet, and their workers mostly wait.
	const spareReaders = 6
	sorter, receipts, err := j.sort(ctx, settings.Workers(runtime.GOMAXPROCS(0)+spareReaders), true)
	if err != nil {
		return nil, Report{}, err
	}
	report := Report{Splits: plan.Splits, Workers: j.workers(), Sorts: true, Counters: Counters{}}
	for _, receipt := range receipts {
		report.Counters.Merge(receipt.Counters)
	}
	return &Gathered{sorter}, report, nil
}

// Close frees the sort's memory and disk space.
func (g *Gathered) Close() error { return g.sorter.Close() }

// Part returns the rows that start with prefix, in order and with all cells of
// equal keys, the later ones first. It is for a mapper that takes the prefix off
// and keeps one cell of a key: traits and needs describe that mapper's output.
func (g *Gathered) Part(prefix []byte, traits Traits, needs Needs) Source {
	return &gatheredPart{g.sorter, prefix, traits, needs}
}

type gatheredPart struct {
	sorter *extsort.Sorter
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
	splits, _ := planSorted(p.sorter.Sample(), rows, needs, nil, min(j.workers(), p.sorter.Workers()))
	return Plan{Splits: splits, Traits: p.traits, Keys: []cell.Range{rows}}, nil
}

func (p *gatheredPart) Read(ctx context.Context, task *Task, emit cell.Emit) error {
	return readSorted(ctx, p.sorter, task, emit)
}
