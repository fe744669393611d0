package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/mapreduce"
)

// gauge reads a file with Prometheus's parser, and returns the one sample of
// that name which has these label values.
func gauge(t *testing.T, file, name string, labelValues ...string) float64 {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	samples := slices.DeleteFunc(families[name].GetMetric(), func(sample *dto.Metric) bool {
		return slices.ContainsFunc(labelValues, func(value string) bool {
			return !slices.ContainsFunc(sample.Label, func(label *dto.LabelPair) bool { return label.GetValue() == value })
		})
	})
	if len(samples) != 1 {
		t.Fatalf("%d samples of %s have %q in:\n%s", len(samples), name, labelValues, text)
	}
	return samples[0].GetGauge().GetValue()
}

func TestMetricsOfAGoodRunAndThenABadOne(t *testing.T) {
	t.Parallel()
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"d"})
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 8, Columns: 1, ValueSize: 1})
	file, before := filepath.Join(t.TempDir(), "nightly.prom"), float64(time.Now().Unix())

	hbmr(t, c, "rowcounter", table, "--metrics-file", file).want(t, exitDone, "hbmr: time: source ")
	success := gauge(t, file, "hbmr_last_success_timestamp_seconds", "rowcounter", "nightly")
	if success < before || gauge(t, file, "hbmr_last_run_counter", "ROWS") != 8 || gauge(t, file, "hbmr_last_run_part_seconds", "throttling") != 0 {
		t.Errorf("the last success is at %f, and the run began at %f", success, before)
	}
	hbmr(t, c, "rowcounter", "missing", "--metrics-file", file).want(t, exitFailed)
	hbmr(t, c, "rowcounter", table, "--metrics-file", file, "--dry-run").want(t, exitDone)
	hbmr(t, c, "rowcounter", "--metrics-file", file, "--help").want(t, exitDone)
	if code := gauge(t, file, "hbmr_last_run_exit_code"); code != exitFailed || gauge(t, file, "hbmr_last_success_timestamp_seconds") != success {
		t.Errorf("after a failure, the exit code is %f", code)
	}
	entries, err := os.ReadDir(filepath.Dir(file))
	if err != nil || len(entries) != 1 {
		t.Fatalf("the folder holds %v: %v", entries, err)
	}
	if info, err := entries[0].Info(); err != nil || info.Mode() != 0o644 {
		t.Errorf("the collector may not be able to read %v: %v", info, err)
	}
}

func TestMetricsKeepTheLastSuccessAndEscapeLabels(t *testing.T) {
	const name, column = "a \"b\" \\c", "d:\\x00\"\n} 1"
	file := filepath.Join(t.TempDir(), name+".prom")
	run := &summary{Command: "cellcounter", Counters: mapreduce.Counters{{Group: "Q", Name: column}: 7}}
	for _, step := range []struct{ code, end, success int }{{exitFailed, 100, 0}, {exitDone, 200, 200}, {exitRejected, 300, 200}, {exitFailed, 400, 200}} {
		run.ExitCode = step.code
		if err := metricsFile(file).write(run, time.Unix(int64(step.end), 0)); err != nil {
			t.Fatal(err)
		}
		if got := gauge(t, file, "hbmr_last_success_timestamp_seconds", name); got != float64(step.success) || gauge(t, file, "hbmr_last_run_counter", column) != 7 {
			t.Errorf("after %+v, the last success is at %f", step, got)
		}
	}
}

func TestAMetricsFileIsCheckedBeforeTheJob(t *testing.T) {
	folder := t.TempDir()
	hbmr(t, nil, "hfile", "info", "x", "--metrics-file", filepath.Join(folder, "missing", "a.prom")).want(t, exitUsage, "--metrics-file", "no such file")
	other := filepath.Join(folder, "other.prom")
	for _, text := range []string{"up 1\n", "id,name\n"} {
		if err := os.WriteFile(other, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		o := hbmr(t, nil, "hfile", "info", "x", "--metrics-file", other).want(t, exitUsage, "is not a metrics file of hbmr")
		if kept, err := os.ReadFile(other); err != nil || string(kept) != text || strings.Count(o.stderr, "\n") != 1 {
			t.Errorf("the file holds %q: %v; %s", kept, err, o)
		}
	}
}
