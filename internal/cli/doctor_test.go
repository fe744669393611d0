package cli

import (
	"encoding/json"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/doctor"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/storage"
)

// wantFindings checks a doctor's JSON for each "STATUS CHECK: TEXT", where TEXT is a part of the detail.
func wantFindings(t *testing.T, o outcome, code int, wanted ...string) {
	t.Helper()
	var report struct{ Result []doctor.Finding }
	must(t, json.Unmarshal([]byte(o.want(t, code).stdout), &report))
	for _, want := range wanted {
		head, text, _ := strings.Cut(want, ": ")
		if !slices.ContainsFunc(report.Result, func(f doctor.Finding) bool {
			return string(f.Status)+" "+f.Check == head && strings.Contains(f.Detail, text)
		}) {
			t.Errorf("want %q in %+v", want, report.Result)
		}
	}
}

func rootOf(t *testing.T, c *testcluster.Cluster) storage.Path {
	config, err := conf.Load(c.ConfDir)
	must(t, err)
	files := storage.NewResolver(config)
	t.Cleanup(func() { must(t, files.Close()) })
	root, err := files.Resolve(config.Get(rootDirKey, ""))
	must(t, err)
	return root
}

func TestDoctorPassesAHealthyClusterAndLeavesNothing(t *testing.T) {
	t.Parallel()
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d"})
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 10, Columns: 1, ValueSize: 1})
	wantFindings(t, hbmr(t, c, "doctor", table, "--json"), exitDone,
		"ok configuration: hbase-site.xml", "ok ZooKeeper: "+c.ZK, "ok login: without Kerberos", "ok cluster: HBase 2.", "ok master: localhost:",
		"ok region server: "+c.RegionServers[0], "ok region server: "+c.RegionServers[1], "ok rights: no grants", "ok files: "+c.HDFS,
		"ok --direct: "+table, "ok --bulkload: "+table)
	for _, folder := range []string{"staging", ".hbase-snapshot"} {
		if left, err := rootOf(t, c).Join(folder, "*"+table+"*").Glob(t.Context()); len(left) > 0 || err != nil {
			t.Errorf("%v is left: %v", left, err)
		}
	}
	if files := c.StoreFiles(t, table); len(files) > 0 {
		t.Errorf("the table was flushed or loaded: %q", files)
	}
	o := hbmr(t, nil, "doctor", table, "--bootstrap", c.RegionServers[0]).want(t, exitDone)
	if !strings.Contains(o.stdout, "no  files ") || strings.Contains(o.stdout, "ZooKeeper") {
		t.Error(o)
	}
}

// Where the doctor says no, the tool itself fails.
func TestDoctorSaysWhyAFastPathWillNotWork(t *testing.T) {
	c := testcluster.Main(t)
	table := c.TableName(t, "")
	c.CreateTable(t, testcluster.Table{Name: table, Families: []testcluster.Family{
		{Name: "d", Settings: map[string]string{"NEW_VERSION_BEHAVIOR": "true", "REPLICATION_SCOPE": "1"}},
	}})
	wantFindings(t, hbmr(t, c, "doctor", table, "--json"), exitDone, "no --direct: NEW_VERSION_BEHAVIOR", "no --bulkload: --allow replication")
	hbmrWithInput(t, c, "r\tv\n", "importtsv", table, "-", "--columns", "HBASE_ROW_KEY,d:v", "--bulkload").want(t, exitFailed, "--allow replication")

	closed := c.NewTable(t, []string{"d"})
	c.Fill(t, closed, testcluster.Rows{Family: "d", Count: 10, Columns: 1, ValueSize: 1})
	c.Flush(t, closed)
	wantFindings(t, hbmr(t, c, "doctor", closed, "--json", "-D"+rootDirKey+"="+rootOf(t, testcluster.Peer(t)).String()), exitDone,
		"no files: another cluster's", "no --direct: the cluster's files")
	files, err := rootOf(t, c).Join("data/default", closed, "*/d/*").Glob(t.Context())
	if err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	must(t, files[0].Path.Chmod(t.Context(), 0o600))
	t.Setenv("HADOOP_USER_NAME", "stranger")
	wantFindings(t, hbmr(t, c, "doctor", closed, "--json"), exitDone, "ok login: stranger", "no --direct: run as HBase's own user", "ok --bulkload: ")
	hbmr(t, c, "rowcounter", closed, "--direct").want(t, exitFailed, "HBase's own user")
}

func TestDoctorFailsOnWhatJobsNeed(t *testing.T) {
	t.Parallel()
	c := testcluster.Peer(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	dead := listener.Addr().String()
	must(t, listener.Close())
	table := c.NewTable(t, []string{"d"})
	for args, wanted := range map[string][]string{
		"--zk " + dead: {"failed ZooKeeper: firewall"},
		"--zk " + dead + "," + c.ZK + " " + table: {"failed ZooKeeper: " + dead, "ok ZooKeeper: " + c.ZK, "ok table: " + table},
		"--zk " + c.ZK + ":/elsewhere":            {"failed ZooKeeper: no HBase keeps its state under /elsewhere"},
		"--zk " + c.ZK + " missing":               {"ok cluster: ", "failed table: does not exist"},
		"--zk " + c.ZK + " -Dhbase.rpc.timeout=x": {"failed cluster: hbase.rpc.timeout", "ok port: takes connections"},
	} {
		wantFindings(t, hbmr(t, nil, strings.Fields("doctor --json "+args)...), exitFailed, wanted...)
	}
}

func (c *securedCluster) seeDoctor(t *testing.T) {
	see := func(user string) outcome { return c.as(t, user, "doctor", c.table, "--json") }
	wantFindings(t, see(""), exitFailed, "failed login: run kinit")
	wantFindings(t, see(testcluster.HBaseUser), exitDone, "ok login: with Kerberos", "ok rights: R, W, C, A", "ok --direct: ")
	wantFindings(t, see(testcluster.Creator), exitDone, "no files: permission denied", "no --direct: ", "ok --bulkload: ")
	wantFindings(t, see(testcluster.Reader), exitDone, "ok rights: R on ", "no --bulkload: the grant C")
	wantFindings(t, see(testcluster.Stranger), exitFailed, "failed rights: no grant")
}
