package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
)

const (
	metricsPrefix = "hbmr_"
	successMetric = "last_success_timestamp_seconds"
	// maxMetricsFile is far above what a run writes.
	maxMetricsFile = 64 << 20
)

// metricsFile is a file for the node exporter's textfile collector, or "".
type metricsFile string

// check finds out before a long job whether the file can be written.
func (f metricsFile) check() error {
	if f == "" {
		return nil
	}
	_, err := f.lastSuccess()
	if err == nil {
		var draft *renameio.PendingFile
		if draft, err = f.draft(); err == nil {
			err = draft.Cleanup()
		}
	}
	if failure, found := errors.AsType[*fs.PathError](err); found { // it may name the draft
		return usagef("--metrics-file %s: %w; its folder must exist and be yours", f, failure.Err)
	} else if err != nil {
		return usagef("--metrics-file: %w", err)
	}
	return nil
}

// draft's name does not end in .prom, so the collector passes over it. The
// collector is another user, who has to read the result.
func (f metricsFile) draft() (*renameio.PendingFile, error) {
	return renameio.NewPendingFile(string(f), renameio.WithTempDir(filepath.Dir(string(f))), renameio.WithStaticPermissions(0o644), renameio.WithExistingPermissions())
}

// lastSuccess returns the time that the file holds, or 0. It refuses a file
// that is not ours.
func (f metricsFile) lastSuccess() (float64, error) {
	foreign := fmt.Errorf("%s is not a metrics file of hbmr; remove it, or name another", f)
	info, err := os.Lstat(string(f))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case err != nil:
		return 0, err
	case !info.Mode().IsRegular() || info.Size() > maxMetricsFile:
		return 0, foreign
	}
	text, err := os.ReadFile(string(f))
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err == nil && len(text) == 0 {
		return 0, nil
	}
	samples := families[metricsPrefix+successMetric].GetMetric()
	if err != nil || len(samples) != 1 {
		return 0, foreign
	}
	return samples[0].GetGauge().GetValue(), nil
}

// write replaces the file by the figures of a run that ended at end.
func (f metricsFile) write(run *summary, end time.Time) error {
	success, err := f.lastSuccess()
	if err != nil {
		return err
	}
	if run.ExitCode == exitDone {
		success = float64(end.Unix())
	}
	draft, err := f.draft()
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }() // it does nothing after the rename

	// The collector refuses equal series in two files, so the file's name is a label.
	m := metrics{out: draft, labels: []string{"command", run.Command, "name", strings.TrimSuffix(filepath.Base(string(f)), ".prom")}}
	m.gauge(successMetric, "When a run last ended with exit code 0, or 0 if none has.", m.sample(success))
	m.gauge("last_run_timestamp_seconds", "When the last run ended.", m.sample(float64(end.Unix())))
	m.gauge("last_run_exit_code", "The last run's exit code.", m.sample(float64(run.ExitCode)))
	m.gauge("last_run_duration_seconds", "How long the last run took.", m.sample(run.Seconds))
	var parts, counters []*dto.Metric
	for _, part := range run.Time.parts() {
		parts = append(parts, m.sample(part.seconds, "part", part.name))
	}
	m.gauge("last_run_part_seconds", "Where the last run's time went.", parts...)
	for _, counter := range run.Counters.Sorted() {
		counters = append(counters, m.sample(float64(run.Counters[counter]), "group", counter.Group, "counter", counter.Name))
	}
	m.gauge("last_run_counter", "The last run's counters.", counters...)
	if m.err != nil {
		return m.err
	}
	return draft.CloseAtomicallyReplace()
}

// metrics writes gauges, and keeps its first error.
type metrics struct {
	out    io.Writer
	labels []string // names and values that all samples have
	err    error
}

func (m *metrics) sample(value float64, labels ...string) *dto.Metric {
	sample := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for pair := range slices.Chunk(slices.Concat(m.labels, labels), 2) {
		sample.Label = append(sample.Label, &dto.LabelPair{Name: &pair[0], Value: new(strings.ToValidUTF8(pair[1], "\uFFFD"))})
	}
	return sample
}

func (m *metrics) gauge(name, help string, samples ...*dto.Metric) {
	if m.err == nil && len(samples) > 0 {
		_, m.err = expfmt.MetricFamilyToText(m.out, &dto.MetricFamily{Name: new(metricsPrefix + name), Help: &help, Type: dto.MetricType_GAUGE.Enum(), Metric: samples})
	}
}

// writeMetrics records a run that has ended. Asking for help and a dry run do
// nothing that a monitor should take for a success.
func (a *app) writeMetrics(command *cobra.Command, code int) {
	if a.metrics == "" || isSet(command.Flags(), "dry-run") || code == exitDone && !a.started {
		return
	}
	run := a.summary
	run.Command, run.ExitCode, run.Seconds = command.Name(), code, time.Since(a.began).Round(time.Millisecond).Seconds()
	if err := a.metrics.write(&run, time.Now()); err != nil {
		a.console.print("hbmr: warning: the metrics were not written: " + err.Error() + "\n")
	}
}
