package cli

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// securedCluster uses Kerberos and access control, and holds an awkward table.
type securedCluster struct {
	*testcluster.Cluster
	table   string
	secrets []string
}

func startSecured(t *testing.T, protection string, site map[string]string) *securedCluster {
	cluster := startCluster(t, testcluster.Options{Kerberos: protection, RegionServers: 1, Site: site})
	t.Setenv("KRB5_CONFIG", cluster.KDC.Conf())
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "none"))
	c := &securedCluster{Cluster: cluster, table: cluster.Awkward(t, "secured", 3)}
	for _, user := range []string{testcluster.HBaseUser, testcluster.Creator, testcluster.Reader, testcluster.Writer} {
		table, err := keytab.Load(c.KDC.Keytab(user))
		must(t, err)
		cache, err := credentials.LoadCCache(c.KDC.Cache(user))
		must(t, err)
		for _, key := range [][]byte{table.Entries[0].Key.KeyValue, table.Entries[1].Key.KeyValue, cache.Credentials[0].Key.KeyValue} {
			c.secrets = append(c.secrets, string(key), hex.EncodeToString(key), base64.StdEncoding.EncodeToString(key), strings.Trim(fmt.Sprintf("%d", key), "[]"))
		}
	}
	return c
}

// as runs a command with a user's keytab, or else with none, and looks for secrets in all that it says.
func (c *securedCluster) as(t *testing.T, user string, args ...string) outcome {
	t.Helper()
	if user != "" {
		args = append(args, "--keytab", c.KDC.Keytab(user))
	}
	o := hbmr(t, c.Cluster, append(args, "-v")...)
	c.wantNoSecret(t, o.stdout+o.stderr)
	return o
}

func (c *securedCluster) wantNoSecret(t *testing.T, text string) {
	t.Helper()
	if slices.ContainsFunc(c.secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
		t.Errorf("a key shows in %q", text)
	}
}

func (c *securedCluster) configOf(t *testing.T, user string) *conf.Config {
	config, err := conf.Load(c.ConfDir)
	must(t, err)
	config.Set(auth.KeytabKey, c.KDC.Keytab(user))
	return config
}

func (c *securedCluster) pathAs(t *testing.T, user, name string) storage.Path {
	files := storage.NewResolver(c.configOf(t, user))
	t.Cleanup(func() { must(t, files.Close()) })
	path, err := files.Resolve(name)
	must(t, err)
	return path
}

func (c *securedCluster) emptyTarget(t *testing.T) string {
	return createAwkwardTarget(t, c.Cluster, c.TableName(t, ""))
}

func (c *securedCluster) wantCopy(t *testing.T, target string) {
	t.Helper()
	wantSameCells(t, c.Cluster, c.table, testcluster.Scan{}, c.Cluster, target)
}

func (c *securedCluster) wantCount(t *testing.T, user string, args ...string) {
	t.Helper()
	want := fmt.Sprintln(c.Digest(t, c.table, testcluster.Scan{}).Rows)
	if o := c.as(t, user, append([]string{"rowcounter", c.table}, args...)...).want(t, 0); o.stdout != want || strings.Contains(o.stderr, "not used") {
		t.Errorf("want %s rows, got %s", want, o)
	}
}

func TestKerberosAtPrivacy(t *testing.T) {
	c := startSecured(t, "privacy", nil)
	t.Run("logins", c.logIn)
	t.Run("least grants", c.workWithLeastGrants)
	t.Run("copies", c.copyBetweenLogins)
	t.Run("large messages", c.copyLargeMessages)
	t.Run("bulk loads", c.bulkLoad)
	t.Run("staging", c.hideStagedFiles)
	t.Run("files", c.readHBasesFiles)
	t.Run("comparisons", c.compare)
	t.Run("resumed and planned jobs", c.resumeAndPlan)
	t.Run("doctor", c.seeDoctor)
	t.Run("refusals", c.refuse)
}

func (c *securedCluster) logIn(t *testing.T) {
	c.wantCount(t, testcluster.Reader, "--principal", testcluster.Reader)
	c.wantCount(t, testcluster.Reader, "--bootstrap", c.RegionServers[0], noZooKeeper(t), "-Dhbase.rpc.protection=integrity,privacy")
	// The master is asked under its own principal, so the job gets as far as a region server.
	c.as(t, testcluster.Reader, "tables", "--bootstrap", c.Master, noZooKeeper(t), "-Dhbase.regionserver.kerberos.principal=hdfs/_HOST").
		want(t, 1, "server "+c.RegionServers[0]+": it refused our ticket")
	c.wantCount(t, "", "-D"+auth.KeytabKey+"="+c.KDC.Keytab(testcluster.HBaseUser), "-D"+auth.PrincipalKey+"=hbase/localhost@"+testcluster.Realm)
	if o := hbmr(t, nil, "tables", "--zk", c.ZK, "--keytab", c.KDC.Keytab(testcluster.Reader)).want(t, 0); !strings.Contains(o.stdout, c.table) {
		t.Errorf("with no site files, the table is not listed: %s", o)
	}
	t.Setenv("KRB5CCNAME", "FILE:"+c.KDC.Cache(testcluster.Reader))
	c.wantCount(t, "")
}

func (c *securedCluster) workWithLeastGrants(t *testing.T) {
	const unchecked = "without a CREATE or ADMIN grant"
	if o := c.as(t, testcluster.Reader, "cellcounter", c.table, "report").want(t, 0); strings.Contains(o.stderr, unchecked) {
		t.Errorf("a count warns of a schema that it does not need: %s", o)
	}
	name := strings.ReplaceAll(c.table, ":", "_")
	c.as(t, testcluster.Reader, "export", c.table, name).want(t, 1, unchecked, "--allow encryption")
	c.as(t, testcluster.Reader, "export", c.table, name, "--allow", "encryption").want(t, 0)
	dir := "/user/reader/" + name
	file, err := c.pathAs(t, testcluster.Reader, name).Join(manifest.Name).Open(t.Context())
	must(t, err)
	defer file.Close()
	content, err := io.ReadAll(io.NewSectionReader(file, 0, file.Size()))
	must(t, err)
	c.wantNoSecret(t, string(content))

	target := c.emptyTarget(t)
	c.as(t, testcluster.Writer, "import", target, dir).want(t, 0, unchecked)
	c.wantCopy(t, target)
	c.as(t, testcluster.Creator, "import", c.TableName(t, ""), dir).want(t, 1, "create it first")
	c.as(t, testcluster.Writer, "import", c.NewTable(t, []string{"a"}), dir).want(t, 1, "NoSuchColumnFamily")

	untouched := c.emptyTarget(t)
	c.as(t, testcluster.Writer, "import", untouched, dir, "-D"+durabilityKey+"=SKIP_WAL").want(t, 1, "flush", unchecked)
	c.as(t, testcluster.Writer, "import", untouched, dir, "--bulkload").want(t, 1, "Insufficient permissions")
	if got := c.Digest(t, untouched, testcluster.Scan{Raw: true}); got.Cells != 0 {
		t.Errorf("the refused imports wrote %+v", got)
	}

	text := c.NewTable(t, []string{"d"})
	o := hbmrWithInput(t, c.Cluster, "k\tv\n", "importtsv", text, "-", "--columns", "HBASE_ROW_KEY,d:q", "--keytab", c.KDC.Keytab(testcluster.Writer)).want(t, 0)
	if cells := c.Cells(t, text, testcluster.Scan{}); len(cells) != 1 || string(cells[0].Value) != "v" || strings.Contains(o.stderr, unchecked) {
		t.Errorf("%s wrote %v", o, cells)
	}
}

func (c *securedCluster) copyBetweenLogins(t *testing.T) {
	target := c.emptyTarget(t)
	copyAs := func(reader, writer string, more ...string) outcome {
		return c.as(t, reader, append([]string{"copytable", c.table, "--new.name", target, "--peer.conf", c.ConfDir, "--peer.keytab", c.KDC.Keytab(writer)}, more...)...)
	}
	// Only Creator may read a schema.
	copyAs(testcluster.Reader, testcluster.Creator).want(t, 1, "--allow encryption\n")
	copyAs(testcluster.Creator, testcluster.Writer).want(t, 1, "--allow versions,ttl\n")
	copyAs(testcluster.Creator, testcluster.Writer, "--versions", "1").want(t, 1, "--allow ttl\n")
	copyAs(testcluster.Reader, testcluster.Writer, "--all.cells").want(t, 1, "--allow versions,ttl,deleted,ordering,encryption\n")
	wantNoCells(t, c.Cluster, target)
	copyAs(testcluster.Reader, testcluster.Writer, "--allow", "versions,ttl,encryption").want(t, 0)
	c.wantCopy(t, target)

	plain := testcluster.Peer(t)
	there, back := plain.TableName(t, ""), c.TableName(t, "secured")
	c.as(t, testcluster.Creator, "copytable", c.table, "--new.name", there, "--peer.conf", plain.ConfDir).want(t, 0)
	wantSameCells(t, c.Cluster, c.table, testcluster.Scan{}, plain, there)
	hbmr(t, plain, "copytable", there, "--new.name", back, "--bulkload", "--peer.conf", c.ConfDir, "--peer.keytab", c.KDC.Keytab(testcluster.Creator)).want(t, 0)
	c.wantCopy(t, back)

	again := []string{"copytable", c.table, "--new.name", there, "--peer.adr", plain.Key}
	c.as(t, testcluster.Creator, again...).want(t, 1, "does not use Kerberos")
	c.as(t, testcluster.Creator, append(again, "-Dhbase.ipc.client.fallback-to-simple-auth-allowed=true")...).want(t, 0)

	open := clusterPath(t, testcluster.Main(t), "/"+strings.ReplaceAll(c.table, ":", "_"))
	must(t, open.MkdirAll(t.Context(), 0o777))
	must(t, open.Chmod(t.Context(), 0o777))
	insecure := open.Join("out").String()
	c.as(t, testcluster.Creator, "export", c.table, insecure).want(t, 1, "does not use Kerberos")
	c.as(t, testcluster.Creator, "export", c.table, insecure, "-Dipc.client.fallback-to-simple-auth-allowed=true").want(t, 0)
}

// copyLargeMessages passes tokens far above any size that SASL negotiates, and files of many packets.
func (c *securedCluster) copyLargeMessages(t *testing.T) {
	source, target := c.NewTable(t, []string{"d"}), c.TableName(t, "")
	c.HugeRow(t, source, []byte("huge"), "d", 20)
	dir := "/user/creator/" + source
	c.as(t, testcluster.Creator, "export", source, dir, "--compress", "none").want(t, 0)
	c.as(t, testcluster.Creator, "import", target, dir).want(t, 0)
	wantSameCells(t, c.Cluster, source, testcluster.Scan{}, c.Cluster, target)
}

func (c *securedCluster) bulkLoad(t *testing.T) {
	target := c.emptyTarget(t)
	dir := "/user/creator/" + target
	c.as(t, testcluster.Creator, "copytable", c.table, "--new.name", target, "--hfile-output", dir).want(t, 0)
	c.Split(t, target, []byte("k"))
	if o := c.as(t, testcluster.Creator, "completebulkload", dir, target).want(t, 0); regexp.MustCompile(target + `__\w{9}`).MatchString(o.stderr) {
		t.Errorf("the staging folder's secret name shows in %s", o)
	}
	c.wantCopy(t, target)
	c.MajorCompact(t, target) // the servers can archive files that another user owns
	c.wantCopy(t, target)
	if left, err := c.pathAs(t, testcluster.HBaseUser, "/hbase/staging").List(t.Context()); err != nil || len(left) > 0 {
		t.Errorf("left in staging: %v, %v", left, err)
	}
}

func (c *securedCluster) hideStagedFiles(t *testing.T) {
	client, err := hbase.Connect(t.Context(), c.configOf(t, testcluster.Creator), nil)
	must(t, err)
	defer client.Close()
	table, err := schema.ParseTableName(c.table)
	must(t, err)
	load, err := client.PrepareBulkLoad(t.Context(), table)
	must(t, err)
	if _, err := c.pathAs(t, testcluster.Reader, load.Folder()).Dir().List(t.Context()); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("another user's listing of the staging folders gave %v", err)
	}
	must(t, load.Cleanup(t.Context()))

	var stderr strings.Builder
	(&console{out: &stderr}).print("write " + load.Folder() + "/d/file: failed")
	if !regexp.MustCompile(`__\w{8}\*/d/file`).MatchString(stderr.String()) {
		t.Errorf("a message shows %s", &stderr)
	}
}

func (c *securedCluster) readHBasesFiles(t *testing.T) {
	replayed := c.emptyTarget(t)
	c.as(t, testcluster.HBaseUser, "walplayer", allLogs, c.table, replayed).want(t, 0)
	wantSameCells(t, c.Cluster, c.table, testcluster.Scan{Raw: true}, c.Cluster, replayed)

	c.wantCount(t, testcluster.HBaseUser, "--direct")
	root, restored := "/user/hbase/"+replayed, c.emptyTarget(t)
	name := c.as(t, testcluster.HBaseUser, "exportsnapshot", "--table", c.table, "--copy-to", root).want(t, 0).stdout
	c.as(t, testcluster.HBaseUser, "copytable", strings.TrimSpace(name), "--snapshot", "--rootdir", root, "--new.name", restored).want(t, 0)
	c.wantCopy(t, restored)
	c.as(t, testcluster.HBaseUser, "hfile", "check", c.StoreFiles(t, c.table)[0]).want(t, 0)

	for _, user := range []string{testcluster.Reader, testcluster.Admin} {
		c.as(t, user, "rowcounter", c.table, "--direct").want(t, 1, "run as HBase's own user")
	}
}

func (c *securedCluster) compare(t *testing.T) {
	target := c.emptyTarget(t)
	c.as(t, testcluster.Creator, "copytable", c.table, "--new.name", target, "--verify").want(t, 0)
	c.as(t, testcluster.Reader, "verify", c.table, target).want(t, 0)
	verifyRep := []string{"verifyrep", "--peerTableName=" + target, c.Key, c.table}
	c.as(t, testcluster.Reader, verifyRep...).want(t, 0)
	c.Write(t, target, valueAt("extra", "q", 5, "v"))
	c.as(t, testcluster.Reader, verifyRep...).want(t, 4, "ONLY_IN_PEER_TABLE_ROWS=1")
	c.as(t, testcluster.Reader, "verify", c.table, target).want(t, 4)
	hashes := "/user/reader/" + target
	c.as(t, testcluster.Reader, "hashtable", c.table, hashes, "--versions", "1000").want(t, 0)
	c.as(t, testcluster.Creator, "synctable", hashes, c.table, target).want(t, 0)
	if got, want := c.Digest(t, target, testcluster.Scan{}), c.Digest(t, c.table, testcluster.Scan{}); got != want {
		t.Errorf("after synctable the target holds %+v, want %+v", got, want)
	}
}

func (c *securedCluster) resumeAndPlan(t *testing.T) {
	// The job fails once its table is made, at the first call to a DataNode.
	resumed, state := c.TableName(t, ""), t.TempDir()
	job := []string{"copytable", c.table, "--new.name", resumed, "--bulkload", "--work-dir", state, "--resume"}
	c.as(t, testcluster.Creator, append(job, "-Ddfs.data.transfer.protection=")...).want(t, 1, "dfs.data.transfer.protection")
	c.wantNoSecret(t, contentOf(t, state))
	c.as(t, testcluster.Creator, job...).want(t, 0, "resuming")
	c.wantCopy(t, resumed)

	planned := c.emptyTarget(t)
	dir := "/user/creator/" + planned
	c.as(t, "", "plan", dir, "--keytab", c.KDC.Keytab(testcluster.Creator), "--", "copytable", c.table, "--new.name", planned, "--bulkload").want(t, 0)
	c.as(t, testcluster.Creator, "worker", dir, "--shard", "0/1").want(t, 0)
	c.as(t, testcluster.Creator, "commit", dir).want(t, 0)
	c.wantCopy(t, planned)
}

func (c *securedCluster) refuse(t *testing.T) {
	stale, err := keytab.Load(c.KDC.Keytab(testcluster.Reader))
	must(t, err)
	for _, entry := range stale.Entries {
		entry.Key.KeyValue[0]++
	}
	content, err := stale.Marshal()
	must(t, err)
	wrongKeytab := filepath.Join(t.TempDir(), "stale.keytab")
	must(t, os.WriteFile(wrongKeytab, content, 0o600))

	count, export := []string{"rowcounter", c.table}, []string{"export", c.table, "/refused", "--allow", "encryption"}
	for _, refusal := range []struct {
		user    string
		command []string
		flag    string
		cause   string
	}{
		{"", count, "--keytab=" + wrongKeytab, "get a current keytab"},
		{"", count, "--json=false", "run kinit, or give --keytab"},
		{"", count, "-Dhbase.security.authentication=simple", "it demands Kerberos"},
		{testcluster.Reader, count, "--principal=writer", "has no key of writer"},
		{testcluster.Reader, count, "-Dhbase.rpc.protection=authentication", "its protection is privacy, and our hbase.rpc.protection is authentication"},
		{testcluster.Reader, count, "-Dhbase.master.kerberos.principal=other/_HOST", "does not know that service; check hbase.master.kerberos.principal"},
		{testcluster.Reader, count, "-Dhbase.master.kerberos.principal=hdfs/_HOST", "it refused our ticket"},
		{testcluster.Reader, export, "-Dhadoop.rpc.protection=integrity", "its protection is privacy, and our hadoop.rpc.protection is integrity"},
		{testcluster.Reader, export, "-Dhadoop.security.authentication=simple", "without a Kerberos login"},
		{testcluster.Reader, export, "-Ddfs.namenode.kerberos.principal.pattern=nn/*", "pattern does not allow"},
		{testcluster.Reader, export, "-Ddfs.namenode.kerberos.principal=nn/_HOST", `it calls itself "hdfs/localhost", not nn/localhost`},
		{testcluster.Reader, export, "-Ddfs.namenode.kerberos.principal=hdfs/elsewhere", "not hdfs/elsewhere"},
		{testcluster.Reader, export, "-Ddfs.data.transfer.protection=", "dfs.data.transfer.protection"},
		{testcluster.Stranger, count, "--json=false", "action=READ"},
		{testcluster.Reader, []string{"copytable", c.table, "--allow", "versions,ttl,encryption"}, "--new.name=" + c.emptyTarget(t), "action=WRITE"},
	} {
		// A cause that is taken for an outage would meet this timeout.
		o := c.as(t, refusal.user, append(slices.Clone(refusal.command), refusal.flag, "--timeout=20s")...)
		if o.code != 1 || strings.Count(o.stderr, refusal.cause) != 1 || strings.Contains(o.stderr, "retrying") || strings.Contains(o.stderr, "stopped by") {
			t.Errorf("%s %s: want %q once and no retry, got %s", refusal.command[0], refusal.flag, refusal.cause, o)
		}
	}
}
