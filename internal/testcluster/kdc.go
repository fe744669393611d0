package testcluster

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Realm is the Kerberos realm of every KDC.
const Realm = "HBMR.TEST"

// The users of a KDC. On a secured cluster each has a home in HDFS, and these
// grants on all tables.
const (
	HBaseUser = "hbase"    // hbase/localhost: HBase's superuser, and an ordinary user of HDFS
	Admin     = "admin"    // READ, WRITE, CREATE and ADMIN
	Creator   = "creator"  // READ, WRITE and CREATE
	Reader    = "reader"   // READ
	Writer    = "writer"   // WRITE
	Stranger  = "stranger" // none
	hdfsUser  = "hdfs"
)

var (
	//go:embed kdc/pom.xml
	kdcPom []byte
	//go:embed kdc/Kdc.java
	kdcSource []byte
)

// KDC is a running Kerberos server.
type KDC struct {
	Dir     string
	Address string
}

// Conf returns the krb5.conf that names the KDC.
func (k *KDC) Conf() string { return filepath.Join(k.Dir, "krb5.conf") }

// Keytab returns a user's keytab.
func (k *KDC) Keytab(user string) string { return filepath.Join(k.Dir, user+".keytab") }

// Cache returns a file with a ticket that the user got when the KDC started.
func (k *KDC) Cache(user string) string { return filepath.Join(k.Dir, user+".cache") }

// NewKDC runs a KDC, with no cluster, until the test ends.
func NewKDC(t testing.TB) *KDC {
	t.Helper()
	kdc := &KDC{Dir: t.TempDir(), Address: loopback + ":" + must(freePorts(1))(t)[0]}
	server := must(kdc.start(t.Context(), kdc.Dir))(t)
	t.Cleanup(server.kill)
	return kdc
}

func (k *KDC) start(ctx context.Context, logDir string) (*process, error) {
	path, err := kdcClasspath(ctx)
	if err != nil {
		return nil, err
	}
	port := strings.TrimPrefix(k.Address, loopback+":")
	conf := fmt.Sprintf("[libdefaults]\ndefault_realm = %[1]s\nudp_preference_limit = 1\ndns_lookup_kdc = false\n[realms]\n%[1]s = {\nkdc = %s\n}\n", Realm, k.Address)
	if err := os.WriteFile(k.Conf(), []byte(conf), 0o600); err != nil {
		return nil, err
	}
	cmd := jvm{path: path, tempDir: k.Dir}.command(context.WithoutCancel(ctx), smallFlags(), "Kdc", k.Dir, Realm, port,
		hdfsUser+"/localhost", HBaseUser+"/localhost", Admin, Creator, Reader, Writer, Stranger)
	server, err := startProcess(cmd, logDir, "Kdc")
	if err != nil {
		return nil, err
	}
	if err := server.awaitLog(ctx, "The realm is served"); err != nil {
		server.kill()
		return nil, err
	}
	return server, nil
}

func kdcClasspath(ctx context.Context) (classpath, error) {
	jars, err := fetchJars(ctx, kdcPom)
	if err != nil {
		return nil, err
	}
	launcher, err := support.ReadFile("java/Launcher.java")
	if err != nil {
		return nil, err
	}
	return compile(ctx, jars, map[string][]byte{"Kdc.java": kdcSource, "Launcher.java": launcher})
}
