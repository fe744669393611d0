package testcluster

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// The older releases for Options.Version, as Maven names them.
const (
	HBase17 = "1.7.2" // its fixture has only the calls in older/Fixture.java
	HBase24 = "2.4.18"
	HBase25 = "2.5.13-hadoop3"
)

// The Hadoop of those releases asks the security manager, which JDK 24 has removed.
const (
	olderJDKVariable = "JDK17"
	olderRelease     = "--release=17"
)

func olderJava() string { return filepath.Join(os.Getenv(olderJDKVariable), "bin", "java") }

//go:embed older
var older embed.FS

// classpath returns the chosen release, and a fixture built on its own client.
func (o Options) classpath(ctx context.Context) (classpath, error) {
	if o.Version == "" {
		return hbaseClasspath(ctx)
	}
	if err := need(olderJava(), "JDK 17, and set "+olderJDKVariable+" to its folder,"); err != nil {
		return nil, err
	}
	files, err := supportFiles()
	if err != nil {
		return nil, err
	}
	pomName := "older/pom.xml"
	if o.Version == HBase17 {
		pomName = "older/hbase1-pom.xml"
		for name := range files {
			if strings.HasSuffix(name, ".java") && name != "Launcher.java" && name != "Wire.java" && name != "Digest.java" {
				delete(files, name)
			}
		}
		files["Fixture.java"], err = older.ReadFile("older/Fixture.java")
	}
	pom, pomErr := older.ReadFile(pomName)
	if err := errors.Join(err, pomErr); err != nil {
		return nil, err
	}
	jars, err := fetchJars(ctx, bytes.ReplaceAll(pom, []byte("${hbase}"), []byte(o.Version)))
	if err != nil {
		return nil, err
	}
	return compile(ctx, jars, files, olderRelease)
}

func versionSite(version string) properties {
	switch version {
	case HBase17:
		// Three JVMs on the local file system, since the ZooKeeper inside a
		// single one would listen on every address.
		return properties{"hbase.cluster.distributed": "true", "hbase.regionserver.hostname": "localhost"}
	case HBase24, HBase25:
		// The master can miss its own release of a snapshot's lock, and then
		// waits for the lock to expire, by default after ten minutes.
		return properties{"hbase.master.procedure.local.master.locks.timeout.ms": "15000"}
	}
	return nil
}

func (s *servers) startHBase1(ctx context.Context) error {
	if err := s.startZooKeeper(ctx); err != nil {
		return err
	}
	hbase, ctx := errgroup.WithContext(ctx)
	hbase.Go(func() error { return s.run(ctx, masterReady, smallFlags(), master, "start") })
	hbase.Go(func() error { return s.run(ctx, "Serving as", s.dataFlags(), regionServer, "start") })
	return hbase.Wait()
}

// AwkwardSchema is the function of that name, with GZ for SNAPPY on the older
// releases, which lack its library here.
func (c *Cluster) AwkwardSchema(name string) Table {
	table := AwkwardSchema(name)
	for _, family := range table.Families {
		if c.Version != "" && family.Settings["COMPRESSION"] == "SNAPPY" {
			family.Settings["COMPRESSION"] = "GZ"
		}
	}
	return table
}
