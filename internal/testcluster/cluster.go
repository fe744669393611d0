// Package testcluster runs real HBase and HDFS servers on loopback, for tests,
// benchmarks and demos. It needs a JDK and Maven, and fetches the rest.
//
// A test takes [Main] or [Peer], sets up tables through the real Java client
// with the methods of [Cluster], and checks results by the same client's
// [Digest] or against a Java tool:
//
//	c := testcluster.Main(t)
//	table := c.Awkward(t, "ns", 1)
//	want := c.RunTool(t, "RowCounter", table).Counter("ROWS")
//
// Code that has no testing.TB uses [Start] and [Fixture]. No process or
// temporary file outlives the process that started it, even after SIGKILL.
package testcluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Options says what to start. The zero value is HBase on HDFS for tests.
type Options struct {
	Standalone    bool              // one JVM on the local file system, with one region server
	RegionServers int               // JVMs beside HDFS; 2 by default
	DataNodes     int               // 1 by default; each holds a copy of every block
	Heap          string            // of each region server, as for -Xmx; "1g" by default
	Site          map[string]string // more hbase-site.xml properties
	Benchmark     bool              // the full JIT for servers and tools, and HBase's own timeouts
	// Kerberos, if set, secures HBase and HDFS at that protection: authentication,
	// integrity or privacy. It also turns access control on.
	Kerberos string
	// Version, if set, is an older release such as HBase24, which runs standalone.
	Version string
}

// Cluster is a running HBase. It is safe for concurrent use.
type Cluster struct {
	Dir           string   // holds everything; logs are in Dir/logs
	ConfDir       string   // hbase-site.xml, core-site.xml and hdfs-site.xml
	ZK            string   // "localhost:PORT"
	Key           string   // "localhost:PORT:/hbase"
	HDFS          string   // "hdfs://localhost:PORT"; empty if standalone
	RegionServers []string // "localhost:PORT", which a restart keeps
	Master        string   // likewise
	DataNodes     []string // likewise
	KDC           *KDC     // nil without Kerberos
	Version       string   // as in Options

	jvm     jvm
	fixture Fixture
	control control

	// Only the process that started the cluster has these.
	servers *servers
	janitor io.Closer
}

// Start starts a cluster and waits until it serves. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	opts.Heap = cmp.Or(opts.Heap, "1g")
	opts.RegionServers = cmp.Or(opts.RegionServers, 2)
	opts.DataNodes = cmp.Or(opts.DataNodes, 1)
	if opts.Standalone = opts.Standalone || opts.Version != ""; opts.Standalone {
		opts.RegionServers, opts.DataNodes = 1, 0
	}
	path, err := opts.classpath(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "hbmr-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, ConfDir: filepath.Join(dir, "conf"), Version: opts.Version}
	if opts.Kerberos != "" {
		c.KDC = &KDC{Dir: filepath.Join(dir, "kdc")}
	}
	c.connect(path, opts.Benchmark)
	c.servers = &servers{cluster: c, opts: opts}
	if err := c.start(ctx, opts); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) (err error) {
	if c.janitor, err = startJanitor(c.Dir); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(c.logDir(), 0o700), os.Mkdir(c.jvm.tempDir, 0o700)); err != nil {
		return err
	}
	if err := c.configure(opts); err != nil {
		return err
	}
	if err := c.servers.start(ctx); err != nil {
		return err
	}
	return c.grant(ctx)
}

// connect sets up what starting a cluster and attaching to one have in common.
func (c *Cluster) connect(path classpath, fullJIT bool) {
	c.jvm = jvm{path: path.behind(c.ConfDir), tempDir: filepath.Join(c.Dir, "tmp"), fullJIT: fullJIT, older: c.Version != ""}.as(c.KDC, HBaseUser)
	c.fixture.cluster = c
	c.control.socket = filepath.Join(c.Dir, "control")
}

func (c *Cluster) logDir() string { return filepath.Join(c.Dir, "logs") }

// Stop ends the processes of a cluster from Start and removes its files.
// Clusters from Main and Peer are shared: do not stop them.
func (c *Cluster) Stop() error {
	c.fixture.stop()
	defer c.control.close() // last, or the owner would restart what was killed
	if c.servers == nil {
		return nil
	}
	c.servers.stop()
	err := os.RemoveAll(c.Dir)
	if c.janitor != nil {
		err = errors.Join(err, c.janitor.Close())
	}
	return err
}

// janitor is a shell that removes a directory if this process ends before
// Close. It learns of that by the end of its input.
type janitor struct {
	cmd   *exec.Cmd
	input io.Writer
}

func startJanitor(dir string) (io.Closer, error) {
	// The pause lets the JVMs halt first.
	cmd := exec.Command("sh", "-c", `read -r dismissed || { sleep 2; rm -rf -- "$1"; }`, "janitor", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return janitor{cmd, input}, nil
}

func (j janitor) Close() error {
	_, err := io.WriteString(j.input, "\n")
	return errors.Join(err, j.cmd.Wait())
}
