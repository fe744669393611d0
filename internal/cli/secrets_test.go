package cli

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
)

// contentOf returns the names and the bytes of all files under a local folder.
func contentOf(t *testing.T, dir string) string {
	var all strings.Builder
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(name)
		all.WriteString(name + string(content))
		return err
	}))
	return all.String()
}

func TestNoSecretIsPrintedOrStored(t *testing.T) {
	const secret = "hunter2"
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"a"})
	c.Write(t, table, valueAt("row", "q", 1, "v"))
	var refusing atomic.Bool
	s3 := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if refusing.Load() && r.Method == http.MethodPut && strings.Contains(r.URL.Path, "_manifest") {
			http.Error(w, "", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})

	site := filepath.Join(t.TempDir(), "more.xml")
	must(t, os.WriteFile(site, []byte(`<configuration>
		<property name="fs.s3a.session.token" value="hunter2-site"/>
		<property name="hbase.rpc.tls.keystore.password" value="${env.STORE_PASSWORD}"/></configuration>`), 0o600))
	for _, name := range []string{"STORE_PASSWORD", "HADOOP_CREDSTORE_PASSWORD", "AWS_SECRET_ACCESS_KEY"} {
		t.Setenv(name, secret+"-environment")
	}
	kept := t.TempDir()
	own := []string{"-v", "--conf", site, "-Dfs.s3a.endpoint=" + s3.Endpoint, "-Dfs.s3a.endpoint.region=us-east-1"}
	properties := []string{
		"-Dfs.s3a.access.key=hunter2-access", "-Dfs.s3a.secret.key=hunter2", "--define=hbase.rpc.tls.truststore.password=hunter2",
		"-Dssl.client.keystore.pass=hunter2", "-Dmy.database=postgres://me:hunter2@db/x", "-Dmapreduce.map.java.opts=-Xmx1g -Ddb.password=hunter2",
	}
	run := func(args ...[]string) outcome {
		t.Helper()
		o := hbmr(t, c, slices.Concat(own, slices.Concat(args...))...)
		if all := o.stdout + o.stderr + contentOf(t, kept); strings.Contains(all, secret) {
			t.Fatalf("%q: a secret shows in %s", args, all)
		}
		return o
	}

	refusing.Store(true)
	job := []string{"export", table, s3.URL() + "/out", "--work-dir", kept + "/state", "--metrics-file", kept + "/hbmr.prom"}
	run(job, properties).want(t, exitFailed, "to resume, run", "# and the value of")
	run(job, properties, []string{"--resume", "--json"}).want(t, exitFailed, "resuming")
	if contentOf(t, kept+"/state") == "" || contentOf(t, kept+"/hbmr.prom") == "" {
		t.Error("there is no checkpoint to search, or no metrics")
	}
	refusing.Store(false)
	run(job, properties, []string{"--resume"}).want(t, exitDone)

	plan := []string{"plan", "file://" + kept + "/plan"}
	for _, property := range properties {
		run(plan, []string{"--", "rowcounter", table, property}).want(t, exitUsage, "a plan stores no secret")
	}
	for _, url := range []string{"s3a://key:hunter2@bucket/x", "s3://key:hunter2/more@bucket/x", "hdfs://me:hunter2@localhost/x"} {
		for _, job := range [][]string{{"export", table, url}, {"importtsv", table, site, "--columns", "HBASE_ROW_KEY,d:q", "--rejects", url}} {
			run(job, []string{"--work-dir", kept + "/state"}).want(t, exitUsage)
			run(plan, []string{"--"}, job).want(t, exitUsage)
		}
	}
	run(plan, properties, []string{"--", "export", table, s3.URL() + "/planned"}).want(t, exitDone)
	run(properties, []string{"worker", plan[1], "--shard", "0/1"}).want(t, exitDone)
}
