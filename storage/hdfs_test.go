package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// hdfsFolder returns a new folder's path on the test cluster, and a
// configuration with blocks so small that most files have several.
func hdfsFolder(t testing.TB) (cluster *testcluster.Cluster, config *conf.Config, name string) {
	cluster = testcluster.Main(t)
	config = with(must(conf.Load(cluster.ConfDir))(t), "dfs.blocksize", "1m")
	name = "/tmp/storage-" + rand.Text()
	dir := resolve(t, config, cluster.HDFS+name)
	check(t, dir.MkdirAll(t.Context(), 0o777))
	t.Cleanup(func() { check(t, dir.RemoveAll(context.WithoutCancel(t.Context()))) })
	return cluster, config, name
}

func TestHDFSConforms(t *testing.T) {
	t.Parallel()
	_, config, name := hdfsFolder(t)
	conform(t, config, name) // a bare path, which follows fs.defaultFS
}

func BenchmarkHDFS(b *testing.B) {
	_, config, name := hdfsFolder(b)
	benchmarkStore(b, resolve(b, with(config, "dfs.blocksize", "128m"), name))
}

func TestHDFSAgreesWithJava(t *testing.T) {
	t.Parallel()
	cluster, config, name := hdfsFolder(t)
	dir := resolve(t, with(config, "dfs.replication", "2", "fs.permissions.umask-mode", "027"), name)
	local, data := resolve(t, configOf(), t.TempDir()), noise(3<<20+5)
	const odd = "a b%20#,ø"
	put(t, dir.Join(odd), data)
	check(t, os.WriteFile(local.Join("source").name, data[5:], 0o600))
	// Java's checksums of an earlier file must not condemn ours.
	put(t, local.Join(".ours.crc"), []byte("crc\x00\x00\x00\x02\x00stale"))
	put(t, local.Join("ours"), data[9:])

	out := cluster.RunJava(t, "testdata/Shell.java",
		"-stat", "%r %o %b %a", dir.Join(odd).String(), ";",
		"-cp", dir.Join(odd).String(), local.Join("copy").String(), ";",
		"-cp", local.Join("source").String(), dir.Join("java").String(), ";",
		"-cp", local.Join("ours").String(), dir.Join("ours").String(), ";",
		"-ls", dir.String(), ";",
		"-stripe", dir.String(), ";",
		"-touchz", dir.Join("striped").String()).Stdout
	if want := fmt.Sprintf("2 1048576 %d 640\n", len(data)); !strings.HasPrefix(out, want) || !strings.Contains(out, "Found 3 items") {
		t.Errorf("Java prints %q, want %q and three items", out, want)
	}
	if got := must(os.ReadFile(local.Join("copy").name))(t); !bytes.Equal(got, data) {
		t.Errorf("Java read %d bytes that are not the %d written", len(got), len(data))
	}
	wantContent(t, dir.Join("java"), data[5:])
	wantContent(t, dir.Join("ours"), data[9:])

	_, err := dir.Join("striped").Open(t.Context())
	wantError(t, err, errErasureCoded)
	wantError(t, dir.Join("new").WriteFile(t.Context(), data, 0o666), errErasureCoded)
	wantNames(t, dir, must(dir.List(t.Context()))(t), odd, "java", "ours", "striped")
}

// nameservice returns the folder name in a nameservice with the given NameNodes.
func nameservice(t *testing.T, name string, first, second string) Path {
	return resolve(t, configOf("dfs.nameservices", "ns", "dfs.ha.namenodes.ns", "one,two", "dfs.blocksize", "1m",
		"dfs.namenode.rpc-address.ns.one", first, "dfs.namenode.rpc-address.ns.two", second), "hdfs://ns"+name)
}

func TestHDFSFailover(t *testing.T) {
	t.Parallel()
	cluster, _, name := hdfsFolder(t)
	active, data := strings.TrimPrefix(cluster.HDFS, "hdfs://"), noise(3<<20)
	for kind, first := range map[string]string{"down": deadAddress(t), "hung": startProxy(t, "").address} {
		wantContent(t, put(t, nameservice(t, name, first, active).Join(kind), data), data)
	}

	dying := startProxy(t, active)
	dir := nameservice(t, name, dying.address, active)
	must(dir.Stat(t.Context()))(t)
	dying.frozen.Store(true)
	dying.cut()
	must(dir.Stat(t.Context()))(t)
	wantContent(t, put(t, dir.Join("later"), data), data)

	_, err := nameservice(t, name, deadAddress(t), deadAddress(t)).Stat(t.Context())
	wantNetworkError(t, err, "hdfs://ns"+name, "no active NameNode")
}

func TestHDFSCancelStopsBlockedCalls(t *testing.T) {
	t.Parallel()
	cluster, config, name := hdfsFolder(t)
	put(t, resolve(t, config, name).Join("f"), noise(10))
	for _, prepare := range []func(context.Context, Path) func() error{
		func(ctx context.Context, dir Path) func() error {
			must(dir.Stat(ctx))(t)
			return func() error {
				_, err := dir.Join("f").Open(ctx)
				return err
			}
		},
		func(ctx context.Context, dir Path) func() error {
			w := must(dir.Join("g").Create(ctx, 0o666))(t)
			must(w.Write(noise(10)))(t)
			return w.Commit
		},
	} {
		relay := startProxy(t, strings.TrimPrefix(cluster.HDFS, "hdfs://"))
		call := prepare(cancelledOn(t, relay.dropped), resolve(t, config, "hdfs://"+relay.address+name))
		relay.frozen.Store(true)
		wantError(t, call(), context.Canceled)
	}
}

func TestHDFSPermissions(t *testing.T) {
	_, config, name := hdfsFolder(t)
	p := resolve(t, config, name).Join("f")
	check(t, p.WriteFile(t.Context(), noise(10), 0o600))
	t.Setenv("HADOOP_USER_NAME", "stranger")
	p = resolve(t, config, p.String())
	_, err := readAll(t, p)
	wantError(t, err, fs.ErrPermission, p.String())
	wantError(t, p.Dir().Join("g").WriteFile(t.Context(), nil, 0o666), fs.ErrPermission)
	wantError(t, p.Remove(t.Context()), fs.ErrPermission)
}

// The recovery that closes a file when the NameNode has missed its last block.
func TestHDFSClosesByLeaseRecovery(t *testing.T) {
	t.Parallel()
	_, config, name := hdfsFolder(t)
	data := noise(1<<20 + 100)
	w := must(resolve(t, config, name).Join("f").Create(t.Context(), 0o666))(t)
	defer w.Abort()
	must(w.Write(data))(t)
	d := w.draft.(*hdfsDraft)
	check(t, d.flush())
	check(t, d.file.Sync())
	check(t, d.recoverLease(time.Now()))
	wantContent(t, Path{d.store, d.temporary}, data)
}
