package cli

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/storage"
)

func TestEnginesRefuseBeforeTheyStart(t *testing.T) {
	secrets := t.TempDir() + "/secrets"
	yarn := []string{"--engine", "yarn", "--plan-dir", "hdfs://localhost:1/plans"}
	pods := []string{"--engine", "kubernetes", "--plan-dir", "hdfs://localhost:1/plans", "--image", "hbmr", "--secret-dir", secrets}
	count, secured := []string{"rowcounter", "t"}, []string{"-Dhbase.security.authentication=kerberos"}
	for want, parts := range map[string][][]string{
		"write local, yarn or kubernetes": {count, {"--engine", "spark"}},
		"on one machine use --parallel":   {count, {"--workers", "2"}},
		"are for --engine kubernetes":     {count, yarn, {"--image", "hbmr"}},
		"needs --image":                   {count, pods[:4]},
		"a URL that all machines share":   {count, yarn[:2]},
		"give another --plan-dir":         {count, yarn, {"--plan-dir", "hdfs://localhost:1/a,b"}},
		"more than the limit":             {count, pods, {"--workers", "5000"}},
		"leaves no room":                  {count, yarn, {"--memory", "1GiB", "-Dmapreduce.map.memory.mb=1024"}},
		"give --keytab":                   {count, pods, secured},
		"holds only UTF-8":                {count, pods, {"--prefix", "\xff"}},
		"apply the same manifest again":   {count, pods, {"--resume"}},
		"which a pod does not keep":       {{"export", "t", "hdfs://localhost:1/out", "--since-file", "since"}, pods},
		"cannot share a pipe":             {{"export", "t", "-"}, yarn},
		"cannot reach ./out":              {{"export", "t", "./out"}, yarn},
		"cannot reach file:///out":        {{"copytable", "t", "--hfile-output", "file:///out"}, pods},
	} {
		hbmr(t, nil, slices.Concat(parts...)...).want(t, exitUsage, want)
	}
	hbmr(t, nil, slices.Concat(count, pods, secured, []string{"--keytab", secrets + ".keytab"})...).want(t, exitFailed, "read the keytab")
	wantNoFolder(t, secrets)
}

func TestARoundCountsEachTaskOnce(t *testing.T) {
	folder, err := storage.NewResolver(&conf.Config{}).Resolve(t.TempDir())
	must(t, err)
	for attempt, report := range map[string]taskReport{
		"0_0": {Splits: []string{"1.0", "1.2"}, Rows: 7},
		"0_1": {Splits: []string{"1.0", "1.2"}, Rows: 7},
		"1_0": {Splits: []string{"1.1"}, Rows: 2, Error: "for good"},
		"2_0": {Splits: []string{"1.3"}, Error: "for once"},
		"2_1": {Splits: []string{"1.3"}, Rows: 1},
	} {
		encoded, err := json.Marshal(report)
		must(t, err)
		must(t, folder.Join(reportsName, attempt).WriteFile(t.Context(), encoded, 0o600))
	}
	r := round{folder: folder, stage: &plannedStage{Stage: 1, Total: 5, Splits: make([]namedSplit, 4)}}
	if failure, status := r.failure(t.Context()), r.Status(); failure != "for good" || status.Rows != 8 || math.Abs(status.Fraction-0.8) > 1e-9 {
		t.Errorf("got %q and %+v", failure, status)
	}
}
