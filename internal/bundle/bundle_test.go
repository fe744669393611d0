package bundle

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/auth"
)

const golden = "testdata/version1"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

// ownEnvironment clears what a bundle takes or sets, until the test ends.
func ownEnvironment(t *testing.T) {
	for name := range strings.FieldsSeq(variables + " HADOOP_USER_NAME KRB5_CONFIG " + folderVariable) {
		t.Setenv(name, "")
		must(t, os.Unsetenv(name))
	}
}

func TestBundlesAreWrittenAsVersion1(t *testing.T) {
	ownEnvironment(t)
	file := func(name, content string) string {
		path := filepath.Join(t.TempDir(), name)
		must(t, os.WriteFile(path, []byte(content), 0o644))
		return path
	}
	t.Setenv("HADOOP_USER_NAME", "ops")
	t.Setenv("AWS_REGION", "here")
	t.Setenv("KRB5_CONFIG", file("krb5.conf", "include "+file("realms", "[realms]\nA = {\nkdc = one\nkdc = two\n}\n")+"\n[libdefaults]\ndefault_realm = A\n"))
	config, peer := &conf.Config{}, &conf.Config{}
	config.Set(auth.KeytabKey, file("ops.keytab", "our keys"))
	peer.Set("hbase.rpc.tls.truststore.location", file("Trust.JKS", "certificates"))
	b, err := New(config)
	must(t, err)
	must(t, b.AddConfig("peer.conf", peer))
	must(t, b.AddKeytab("peer.keytab", file("peer.keytab", "their keys")))
	b.AddArgs("--parallel", "2")
	dir := t.TempDir()
	names, err := b.Write(dir)
	must(t, err)
	if want, _ := os.ReadDir(golden); len(names) != len(want) {
		t.Errorf("got %s, want %s", names, want)
	}
	for _, name := range names {
		if info, _ := os.Stat(filepath.Join(dir, name)); info.Mode() != 0o600 || read(t, dir, name) != read(t, golden, name) {
			t.Errorf("%s has mode %s, and holds %s", name, info.Mode(), read(t, dir, name))
		}
	}
}

func TestBundlesOfVersion1AreRead(t *testing.T) {
	ownEnvironment(t)
	dir, err := filepath.Abs(golden)
	must(t, err)
	args, err := Open(golden)
	must(t, err)
	if want := []string{"--parallel", "2", "--conf=" + dir, "--peer.conf=" + dir + "/peer.conf.xml", "--peer.keytab=" + dir + "/file5"}; !slices.Equal(args, want) {
		t.Errorf("got %q, want %q", args, want)
	}
	config, err := conf.Load(dir)
	must(t, err)
	profile, err := auth.Profile()
	must(t, err)
	if read(t, config.Get(auth.KeytabKey, "")) != "our keys" || conf.HadoopUser() != "ops" || string(profile) != read(t, dir, profileName) {
		t.Errorf("got the keytab %s, the user %s and %s", config.Get(auth.KeytabKey, ""), conf.HadoopUser(), profile)
	}
}

func TestOtherVersionsAreRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, indexName), []byte(`{"version": 2}`), 0o600))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "another release") {
		t.Errorf("got %v", err)
	}
}
