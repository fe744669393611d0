package job

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// mappers is the source of what a job's mappers write or emit. Where there are
// several inputs, a split's keys and files start with its input's number and a colon,
// so that a split alone says what to read, and two inputs may share rows or files.
type mappers struct {
	run    *run
	inputs []openInput
}

func (r *run) openInputs(ctx context.Context) (*mappers, error) {
	m := &mappers{run: r}
	for _, input := range r.Inputs {
		opened, err := input.open(ctx, r)
		if err != nil {
			return nil, err
		}
		m.inputs = append(m.inputs, opened)
	}
	return m, nil
}

func (m *mappers) prefix(input int) []byte {
	if len(m.inputs) == 1 {
		return nil
	}
	return fmt.Appendf(nil, "%d:", input+1)
}

// Plan also settles what the outputs receive, which depends on the inputs.
func (m *mappers) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plans := make([]mapreduce.Plan, len(m.inputs))
	var read []mapreduce.Traits
	for i, input := range m.inputs {
		if err := m.run.guard(func() (err error) { plans[i], err = input.plan(ctx, settings); return err }); err != nil {
			return mapreduce.Plan{}, err
		}
		if !input.isText {
			read = append(read, plans[i].Traits)
		}
	}
	if err := m.run.describeOutputs(ctx, read); err != nil {
		return mapreduce.Plan{}, err
	}
	all := mapreduce.Plan{Traits: m.run.traits(), Paced: true, Varies: true}
	all.Collect = func(ctx context.Context, receipts []mapreduce.Receipt) error { return m.collect(ctx, plans, receipts) }
	for i, plan := range plans {
		for _, keys := range plan.Keys {
			all.Keys = append(all.Keys, underPrefix(m.prefix(i), keys))
		}
		for _, split := range plan.Splits {
			all.Splits = append(all.Splits, m.numbered(i, split))
		}
		all.Fingerprint += plan.Digest()
		all.Workers, all.Traits.Once = max(all.Workers, plan.Workers), all.Traits.Once || plan.Traits.Once
	}
	if m.run.Reduce == nil || settings.DryRun {
		return all, nil
	}
	return all, m.run.checkOutputs(ctx)
}

// collect gives each input that asks for them its own receipts.
func (m *mappers) collect(ctx context.Context, plans []mapreduce.Plan, receipts []mapreduce.Receipt) error {
	byInput := make([][]mapreduce.Receipt, len(plans))
	for _, receipt := range receipts {
		input, split, err := m.inputOf(receipt.Split)
		if err != nil {
			return err
		}
		receipt.Split = split
		byInput[input] = append(byInput[input], receipt)
	}
	for i, plan := range plans {
		if plan.Collect == nil {
			continue
		}
		if err := m.run.guard(func() error { return plan.Collect(ctx, byInput[i]) }); err != nil {
			return err
		}
	}
	return nil
}

// numbered returns an input's split as the job's plan has it.
func (m *mappers) numbered(input int, split mapreduce.Split) mapreduce.Split {
	prefix := m.prefix(input)
	split.Keys, split.Files = underPrefix(prefix, split.Keys), slices.Clone(split.Files)
	for i, file := range split.Files {
		split.Files[i].URL = string(prefix) + file.URL
	}
	return split
}

// inputOf reverses numbered.
func (m *mappers) inputOf(split mapreduce.Split) (int, mapreduce.Split, error) {
	if len(m.inputs) == 1 {
		return 0, split, nil
	}
	number, _, _ := bytes.Cut(split.Keys.Start, []byte(":"))
	n, err := strconv.Atoi(string(number))
	if err != nil || n < 1 || n > len(m.inputs) {
		return 0, split, fmt.Errorf("none of the job's %d inputs has %s", len(m.inputs), split)
	}
	prefix := m.prefix(n - 1)
	split.Keys, split.Files = withoutPrefix(prefix, split.Keys), slices.Clone(split.Files)
	for i, file := range split.Files {
		split.Files[i].URL = strings.TrimPrefix(file.URL, string(prefix))
	}
	return n - 1, split, nil
}

func (m *mappers) Read(ctx context.Context, engine *mapreduce.Task, emit cell.Emit) error {
	input, split, err := m.inputOf(engine.Split)
	if err != nil {
		return err
	}
	return engine.ReadAs(split, func(part mapreduce.Split) mapreduce.Split { return m.numbered(input, part) },
		func() error { return m.mapSplit(ctx, input, engine, emit) })
}

func (m *mappers) mapSplit(ctx context.Context, input int, engine *mapreduce.Task, emit cell.Emit) error {
	t := &Task{ctx: ctx, run: m.run, engine: engine}
	t.took(0, 0, 0) // the output must not pass for input, even if that is empty
	if m.run.Reduce == nil {
		return t.write(emit, m.inputs[input].read)
	}
	pairs := newShuffler(t, emit)
	t.shuffles, t.drain = true, pairs.add
	if err := t.finish(m.inputs[input].read(t)); err != nil {
		return err
	}
	return pairs.finish()
}

// underPrefix returns the range of the keys that are prefix and then one of keys.
func underPrefix(prefix []byte, keys cell.Range) cell.Range {
	prefixed := cell.Range{Start: slices.Concat(prefix, keys.Start), Stop: cell.PrefixRange(prefix).Stop}
	if len(keys.Stop) > 0 {
		prefixed.Stop = slices.Concat(prefix, keys.Stop)
	}
	return prefixed
}

// withoutPrefix reverses underPrefix.
func withoutPrefix(prefix []byte, keys cell.Range) (bare cell.Range) {
	if start, found := bytes.CutPrefix(keys.Start, prefix); found {
		bare.Start = start
	}
	if stop, found := bytes.CutPrefix(keys.Stop, prefix); found {
		bare.Stop = stop
	}
	return bare
}
