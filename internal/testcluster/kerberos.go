package testcluster

import (
	"context"
	_ "embed"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

//go:embed kdc/Users.java
var usersSource []byte

// startKDC runs the KDC of a secured cluster, and logs its Java clients in as HBaseUser.
func (s *servers) startKDC(ctx context.Context) error {
	c := s.cluster
	if c.KDC == nil {
		return nil
	}
	if err := os.Mkdir(c.KDC.Dir, 0o700); err != nil {
		return err
	}
	server, err := c.KDC.start(ctx, c.logDir())
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, server)
	return nil
}

// as returns a JVM that is logged in as one of the services, if there is a KDC.
func (j jvm) as(kdc *KDC, service string) jvm {
	if kdc != nil {
		j.flags = []string{"-Djava.security.krb5.conf=" + kdc.Conf()}
		j.env = []string{"KRB5KEYTAB=" + kdc.Keytab(service), "KRB5PRINCIPAL=" + service + "/localhost@" + Realm}
	}
	return j
}

// secure adds Kerberos and access control to the site files.
func (c *Cluster) secure(protection string, core, hdfs, hbase properties) {
	const security = "org.apache.hadoop.hbase.security."
	maps.Copy(core, properties{
		"hadoop.security.authentication": "kerberos",
		"hadoop.rpc.protection":          protection,
		"yarn.resourcemanager.principal": HBaseUser, // the local job runner wants a renewer for its tokens
		// No user has an account on this machine.
		"hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
	})
	maps.Copy(hdfs, properties{
		"dfs.block.access.token.enable":           "true",
		"dfs.data.transfer.protection":            protection,
		"dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
		"ignore.secure.ports.for.testing":         "true",
	})
	maps.Copy(hbase, properties{
		"hbase.security.authentication":          "kerberos",
		"hbase.fs.tmp.dir":                       "/user/hbase/staging", // not in the home of the machine's user
		"hbase.rpc.protection":                   protection,
		"hbase.security.authorization":           "true",
		"hbase.coprocessor.master.classes":       security + "access.AccessController",
		"hbase.coprocessor.regionserver.classes": security + "access.AccessController",
		"hbase.coprocessor.region.classes":       security + "token.TokenProvider," + security + "access.AccessController",
	})
	for _, server := range []string{"dfs.namenode", "dfs.datanode", "hbase.master", "hbase.regionserver"} {
		site, user := hbase, HBaseUser
		if strings.HasPrefix(server, "dfs.") {
			site, user = hdfs, hdfsUser
		}
		site[server+".kerberos.principal"], site[server+".keytab.file"] = user+"/_HOST@"+Realm, c.KDC.Keytab(user)
	}
}

// makeHomes also gives HBase its root directory, which it could not make itself.
func (c *Cluster) makeHomes(ctx context.Context) error {
	return c.setUpUsers(ctx, hdfsUser, "homes", HBaseUser, Admin, Creator, Reader, Writer, Stranger)
}

func (c *Cluster) grant(ctx context.Context) error {
	return c.setUpUsers(ctx, HBaseUser, "grants", Admin+"=RWCA", Creator+"=RWC", Reader+"=R", Writer+"=W")
}

func (c *Cluster) setUpUsers(ctx context.Context, service string, args ...string) error {
	if c.KDC == nil {
		return nil
	}
	source := filepath.Join(c.KDC.Dir, "Users.java")
	if err := os.WriteFile(source, usersSource, 0o600); err != nil {
		return err
	}
	_, err := c.jvm.as(c.KDC, service).runSource(ctx, source, args)
	return err
}
