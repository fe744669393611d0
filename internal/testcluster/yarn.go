package testcluster

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

var (
	//go:embed yarn/pom.xml
	yarnPom []byte
	//go:embed yarn/Impatient.java
	impatientSource []byte
)

const (
	resourceManager = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"
	nodeManager     = "org.apache.hadoop.yarn.server.nodemanager.NodeManager"
	// quickJVM halves the cost of a JVM that lives for seconds.
	quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Djava.net.preferIPv4Stack=true"
)

// YARN is a running ResourceManager with two NodeManagers, and the queues
// default and batch.
type YARN struct {
	// Home stands for HADOOP_HOME. Its bin/mapred and bin/yarn start the classes
	// that Hadoop's scripts do, which Maven's jars lack. The nodes' files are under it.
	Home string
	// Web is the ResourceManager's URL.
	Web string
}

func onlyLoopback(t testing.TB) bool {
	return !slices.ContainsFunc(must(net.Interfaces())(t), func(link net.Interface) bool {
		return link.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp
	})
}

// InOwnNetwork reports whether the network has only loopback. If not, it has
// fetched the jars and run the test in a Linux namespace where that is so.
func InOwnNetwork(t *testing.T) bool {
	t.Helper()
	if onlyLoopback(t) {
		return true
	}
	for _, fetch := range []func(context.Context) (classpath, error){hbaseClasspath, kdcClasspath, yarnClasspath} {
		must(fetch(t.Context()))(t)
	}
	args := []string{"--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", must(os.Executable())(t)}
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	args = append(append(args, os.Args[1:]...), "-test.run=^"+t.Name()+"$/"+subtests)
	cmd := exec.CommandContext(t.Context(), "unshare", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), StateEnv+"="), t.Output(), t.Output()
	check(t, cmd.Run())
	return false
}

// StartYARN runs YARN on the cluster's HDFS until the test ends. Parts of YARN
// listen on every address, so it demands a network that has only loopback.
func (c *Cluster) StartYARN(t testing.TB) *YARN {
	t.Helper()
	if !onlyLoopback(t) {
		t.Fatal("YARN would listen on the machine's network; call InOwnNetwork first")
	}
	y := &YARN{Home: must(os.MkdirTemp(c.Dir, "yarn-"))(t)} //nolint:usetesting // containers write there until the cluster ends
	confDir, ports := filepath.Join(y.Home, "conf"), must(freePorts(5))(t)
	y.Web = "http://" + loopback + ":" + ports[4]
	path := must(yarnClasspath(t.Context()))(t).behind(c.ConfDir).behind(confDir)
	check(t, errors.Join(os.Mkdir(confDir, 0o700), os.Mkdir(filepath.Join(y.Home, "bin"), 0o700)))
	check(t, y.configure(c, path, ports))

	j := jvm{path: path, tempDir: c.jvm.tempDir, flags: c.jvm.flags}
	java := must(filepath.EvalSymlinks(must(exec.LookPath("java"))(t)))(t)
	j.env = []string{"JAVA_HOME=" + filepath.Dir(filepath.Dir(java))}
	ready, ctx := errgroup.WithContext(t.Context())
	start := func(name, text, class string, args ...string) {
		server := must(startProcess(j.command(context.Background(), smallFlags(), class, args...), c.logDir(), name))(t)
		t.Cleanup(server.kill)
		ready.Go(func() error { return server.awaitLog(ctx, text) })
	}
	start("ResourceManager", "Transitioned to active", resourceManager)
	for _, node := range []string{"node1", "node2"} {
		start("NodeManager", "Registered with ResourceManager", nodeManager,
			"-Dyarn.nodemanager.local-dirs="+filepath.Join(y.Home, node), "-Dyarn.nodemanager.log-dirs="+filepath.Join(y.Home, node+"-logs"))
	}
	check(t, ready.Wait())
	return y
}

func yarnClasspath(ctx context.Context) (classpath, error) {
	jars, err := fetchJars(ctx, yarnPom)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"Impatient.java": impatientSource}
	for _, name := range []string{"Launcher.java", "log4j.properties"} {
		if files[name], err = support.ReadFile("java/" + name); err != nil {
			return nil, err
		}
	}
	return compile(ctx, jars, files)
}

func (y *YARN) configure(c *Cluster, path classpath, ports []string) error {
	javaFlags := strings.Join(append([]string{quickJVM}, c.jvm.flags...), " ")
	yarn := properties{
		"yarn.resourcemanager.hostname":                           loopback,
		"yarn.resourcemanager.connect.retry-interval.ms":          "200",
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "300",
		"yarn.scheduler.minimum-allocation-mb":                    "128",
		"yarn.nodemanager.hostname":                               loopback,
		"yarn.nodemanager.address":                                loopback + ":0",
		"yarn.nodemanager.localizer.address":                      loopback + ":0",
		"yarn.nodemanager.webapp.address":                         loopback + ":0",
		"yarn.nodemanager.aux-services":                           "mapreduce_shuffle",
		"yarn.nodemanager.resource.memory-mb":                     "16384",
		"yarn.nodemanager.disk-health-checker.enable":             "false",
	}
	for i, service := range []string{"", "scheduler.", "resource-tracker.", "admin.", "webapp."} {
		yarn["yarn.resourcemanager."+service+"address"] = loopback + ":" + ports[i]
	}
	if c.KDC != nil {
		principal, keytab := hdfsUser+"/localhost@"+Realm, c.KDC.Keytab(hdfsUser)
		maps.Copy(yarn, properties{
			"yarn.resourcemanager.principal": principal, "yarn.resourcemanager.keytab": keytab,
			"yarn.nodemanager.principal": principal, "yarn.nodemanager.keytab": keytab,
		})
	}
	const capacity = "yarn.scheduler.capacity."
	queues := properties{
		capacity + "root.queues": "default,batch", capacity + "maximum-am-resource-percent": "0.5",
		capacity + "root.default.capacity": "70", capacity + "root.default.user-limit-factor": "2", capacity + "root.batch.capacity": "30",
	}
	mapred := properties{
		"mapreduce.shuffle.port":                                "0",
		"mapreduce.application.classpath":                       strings.Join(path, ","),
		"mapreduce.jobhistory.address":                          "",
		"mapreduce.admin.map.child.java.opts":                   javaFlags,
		"yarn.app.mapreduce.am.staging-dir":                     "/user",
		"yarn.app.mapreduce.am.resource.mb":                     "1536",
		"yarn.app.mapreduce.am.command-opts":                    "-Xmx400m -XX:CompressedClassSpaceSize=128m " + javaFlags,
		"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "300",
		"mapreduce.jobhistory.intermediate-done-dir":            "/user/" + Creator + "/history",
	}
	confDir := filepath.Join(y.Home, "conf")
	script := func(name, command, class string) error {
		return os.WriteFile(filepath.Join(y.Home, "bin", name), fmt.Appendf(nil,
			"#!/bin/sh\n[ \"$1\" = %s ] || exit 1\nshift\nexec java -cp '%s' %s %s \"$@\"\n", command, path, javaFlags, class), 0o700)
	}
	return errors.Join(
		yarn.write(confDir, "yarn-site.xml"), queues.write(confDir, "capacity-scheduler.xml"), mapred.write(confDir, "mapred-site.xml"),
		script("mapred", "streaming", "org.apache.hadoop.streaming.HadoopStreaming"),
		script("yarn", "application", "org.apache.hadoop.yarn.client.cli.ApplicationCLI application"),
	)
}
