package testcluster

import (
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
)

// properties is the content of one of Hadoop's XML files.
type properties map[string]string

type site struct {
	XMLName    xml.Name   `xml:"configuration"`
	Properties []property `xml:"property"`
}

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

// configure chooses the cluster's addresses and writes its ConfDir.
func (c *Cluster) configure(opts Options) error {
	ports, err := freePorts(4 + opts.RegionServers + opts.DataNodes)
	if err != nil {
		return err
	}
	zkPort, masterPort, hdfsPort, kdcPort, serverPorts := ports[0], ports[1], ports[2], ports[3], ports[4:]
	c.ZK, c.Master = "localhost:"+zkPort, "localhost:"+masterPort
	c.Key = c.ZK + ":/hbase"
	for _, port := range serverPorts {
		c.RegionServers = append(c.RegionServers, "localhost:"+port)
	}
	c.RegionServers, c.DataNodes = c.RegionServers[:opts.RegionServers:opts.RegionServers], c.RegionServers[opts.RegionServers:]

	core := properties{"hadoop.tmp.dir": filepath.Join(c.Dir, "hadoop")}
	hdfs := properties{}
	hbase := properties{
		"hbase.tmp.dir":                                 filepath.Join(c.Dir, "hbase-tmp"),
		"hbase.zookeeper.quorum":                        "localhost",
		"hbase.zookeeper.property.clientPort":           zkPort,
		"hbase.zookeeper.property.clientPortAddress":    loopback,
		"hbase.master.hostname":                         "localhost",
		"hbase.master.ipc.address":                      loopback,
		"hbase.master.port":                             masterPort,
		"hbase.master.info.port":                        "-1",
		"hbase.unsafe.regionserver.hostname":            "localhost",
		"hbase.regionserver.ipc.address":                loopback,
		"hbase.regionserver.port":                       serverPorts[0],
		"hbase.regionserver.info.port":                  "-1",
		"hbase.master.wait.on.regionservers.mintostart": fmt.Sprint(opts.RegionServers),
		"hbase.master.wait.on.regionservers.timeout":    "500",
		"hbase.master.wait.on.regionservers.interval":   "200",
		"hbase.wal.provider":                            "filesystem",
		"hbase.zookeeper.property.tickTime":             "6000", // allows sessions of 20 ticks
		"zookeeper.session.timeout":                     "120000",
		"zookeeper.session.timeout.localHBaseCluster":   "120000",
		"hbase.hfile.compaction.discharger.interval":    "500", // a split or merge waits for it
		// Regions move and split only when told to.
		"hbase.balancer.period":                  "2000000000",
		"hbase.regionserver.region.split.policy": "org.apache.hadoop.hbase.regionserver.ConstantSizeRegionSplitPolicy",
	}
	if opts.Standalone {
		core["fs.defaultFS"] = "file:///"
		hbase["hbase.rootdir"] = "file://" + filepath.Join(c.Dir, "hbase")
		hbase["hbase.fs.tmp.dir"] = filepath.Join(c.Dir, "hbase-staging")
		hbase["hbase.unsafe.stream.capability.enforce"] = "false"
	} else {
		c.HDFS = "hdfs://localhost:" + hdfsPort
		core["fs.defaultFS"] = c.HDFS
		hbase["hbase.rootdir"] = c.HDFS + "/hbase"
		hbase["hbase.cluster.distributed"] = "true"
		hdfs = hdfsSite(opts.DataNodes)
	}
	maps.Copy(hbase, versionSite(opts.Version))
	if c.KDC != nil {
		c.KDC.Address = loopback + ":" + kdcPort
		c.secure(opts.Kerberos, core, hdfs, hbase)
	}
	if !opts.Benchmark {
		maps.Copy(hbase, quickSite())
	}
	if err := hbase.addDefaults(); err != nil {
		return err
	}
	maps.Copy(hbase, opts.Site)

	// HDFS's web servers refuse to start without their folders.
	for _, app := range []string{"hdfs", "datanode", "static"} {
		if err := os.MkdirAll(filepath.Join(c.ConfDir, "webapps", app), 0o700); err != nil {
			return err
		}
	}
	return errors.Join(
		core.write(c.ConfDir, "core-site.xml"),
		hdfs.write(c.ConfDir, "hdfs-site.xml"),
		hbase.write(c.ConfDir, "hbase-site.xml"),
		mapredSite(c.Dir).write(c.ConfDir, "mapred-site.xml"),
	)
}

func hdfsSite(dataNodes int) properties {
	return properties{
		"dfs.replication":                 fmt.Sprint(dataNodes),
		"dfs.heartbeat.interval":          "1", // carries the order to recover a dead server's WAL
		"dfs.namenode.safemode.extension": "0",
		"dfs.namenode.http-address":       loopback + ":0",
		"dfs.datanode.hostname":           "localhost",
		"dfs.datanode.http.address":       loopback + ":0",
		"dfs.datanode.ipc.address":        loopback + ":0",
		// With one DataNode, a slow or busy one must still be used.
		"dfs.namenode.redundancy.considerLoad": "false",
		// Closing a file otherwise often sleeps for 400 ms.
		"dfs.client.block.write.locateFollowingBlock.initial.delay.ms": "10",
		"dfs.client.block.write.locateFollowingBlock.retries":          "14",
	}
}

// quickSite shortens the waits of admin operations, recovery and scanner leases.
func quickSite() properties {
	return properties{
		"hbase.client.scanner.timeout.period":          "20000",
		"hbase.procedure.remote.dispatcher.delay.msec": "5",
		"hbase.assignment.dispatch.wait.msec":          "5",
		"hbase.regionserver.msginterval":               "1000",
		"hbase.lease.recovery.first.pause":             "1500",
		"hbase.lease.recovery.dfs.timeout":             "10000",
		// Each store of each region would otherwise hold 2 MB from its first write.
		"hbase.hregion.memstore.mslab.enabled": "false",
	}
}

// mapredSite has the Java tools run at their best in the local job runner.
func mapredSite(dir string) properties {
	return properties{
		"mapreduce.local.map.tasks.maximum":             "2",
		"mapreduce.local.reduce.tasks.maximum":          "2",
		"mapreduce.task.io.sort.mb":                     "512",
		"mapreduce.client.completion.pollinterval":      "50",
		"mapreduce.client.progressmonitor.pollinterval": "50",
		"mapreduce.jobtracker.staging.root.dir":         filepath.Join(dir, "mapred-staging"),
	}
}

// addDefaults adds the embedded hbase-site.xml, which a cluster's own hides.
func (p properties) addDefaults() error {
	data, err := support.ReadFile("java/hbase-site.xml")
	if err != nil {
		return err
	}
	var defaults site
	if err := xml.Unmarshal(data, &defaults); err != nil {
		return err
	}
	for _, d := range defaults.Properties {
		p[d.Name] = d.Value
	}
	return nil
}

func (p properties) write(dir, name string) error {
	var s site
	for _, key := range slices.Sorted(maps.Keys(p)) {
		s.Properties = append(s.Properties, property{key, p[key]})
	}
	data, err := xml.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), append(data, '\n'), 0o600)
}

const loopback = "127.0.0.1"

// freePorts picks ports below the range that the system gives to outgoing
// connections, so that none is taken while its server starts or restarts.
func freePorts(n int) ([]string, error) {
	const first, count = 20000, 12000
	var ports []string
	for _, offset := range rand.Perm(count) {
		port := fmt.Sprint(first + offset)
		listener, err := net.Listen("tcp", loopback+":"+port)
		if err != nil {
			continue
		}
		if err := listener.Close(); err != nil {
			return nil, err
		}
		if ports = append(ports, port); len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("fewer than %d ports are free on %s", n, loopback)
}
