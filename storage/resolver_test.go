package storage

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HADOOP_USER_NAME", "ann")
	here := must(os.Getwd())(t)
	for _, c := range []struct{ defaultFS, text, want string }{
		{"", "a/b/", "file://" + here + "/a/b"},
		{"", "/a//b/../c", "file:///a/c"},
		{"", "a:b", "file://" + here + "/a:b"},
		{"", "FILE:/a b%20#?,", "file:///a b%20#?,"},
		{"", "file://localhost/a", "file:///a"},
		{"", "hdfs://nn", "hdfs://nn/"},
		{"", "hdfs://[::1]:9000/a", "hdfs://[::1]:9000/a"},
		{"", "s3a://bucket/a?b#c/", "s3a://bucket/a?b#c"},
		{"file:///", "a", "file://" + here + "/a"},
		{"hdfs://nn:9000/", "/a", "hdfs://nn:9000/a"},
		{"hdfs://nn:9000", "a", "hdfs://nn:9000/user/ann/a"},
		{"hdfs://nn:9000", ".a", "hdfs://nn:9000/user/ann/.a"},
		{"hdfs://nn:9000", "hdfs:///a", "hdfs://nn:9000/a"},
		{"hdfs://nn:9000", "hdfs:/a", "hdfs://nn:9000/a"},
		{"hdfs://nn:9000", "file:///a", "file:///a"},
		{"hdfs://nn:9000", "./a", "file://" + here + "/a"},
		{"hdfs://nn:9000", ".", "file://" + here},
		{"viewfs://x", "../a", "file://" + filepath.Dir(here) + "/a"},
		{"s3a://bucket", "a", "s3a://bucket/user/ann/a"},
	} {
		resolver := NewResolver(configOf("fs.defaultFS", c.defaultFS))
		p := must(resolver.Resolve(c.text))(t)
		if p.String() != c.want || must(resolver.Resolve(c.want))(t) != p {
			t.Errorf("under %q, %q is %s, want %s", c.defaultFS, c.text, p, c.want)
		}
	}
}

func TestResolveRefuses(t *testing.T) {
	for _, c := range []struct {
		text, want string
		settings   []string
	}{
		{"", "empty", nil},
		{"gs://bucket/a", "gs:// is not supported", nil},
		{"ftp://ann:SECRET@host/a", "ftp:// is not supported", nil},
		{"file://tmp/a", "three slashes", nil},
		{"hdfs:///a", "names no NameNode", nil},
		{"hdfs://ann:SECRET@nn/a", "HADOOP_USER_NAME", nil},
		{"s3a://key:SECRET@bucket/a", "credentials", nil},
		{"s3a://key:SECRET/x@bucket/a", "credentials", nil},
		{"s3:///a", "BUCKET", nil},
		{"/a", "viewfs:// is not supported", []string{"fs.defaultFS", "viewfs://x"}},
		{"/a", "fs.defaultFS is not a URL", []string{"fs.defaultFS", "nn:8020"}},
		{"hdfs://nn/a", "only simple and kerberos", []string{"hadoop.security.authentication", "token"}},
		{"hdfs://ns/a", "dfs.namenode.rpc-address.ns.one", []string{"dfs.ha.namenodes.ns", "one"}},
		{"hdfs://nn/a", "dfs.blocksize", []string{"dfs.blocksize", "1000"}},
		{"hdfs://nn/a", "dfs.blocksize", []string{"dfs.blocksize", "99999999999t"}},
		{"hdfs://nn/a", "dfs.replication", []string{"dfs.replication", "-1"}},
		{"hdfs://nn/a", "umask", []string{"fs.permissions.umask-mode", "999"}},
		{"s3://bucket/a", "endpoint", []string{"fs.s3a.endpoint", "https://key:SECRET@host"}},
		{"s3://bucket/a", "endpoint", []string{"fs.s3a.endpoint", "http://key:SECRET/@host"}},
		{"s3://bucket/a", "set both", []string{"fs.s3a.secret.key", "SECRET"}},
		{"s3://bucket/a", "SSE-KMS", []string{"fs.s3a.encryption.algorithm", "SSE-C", "fs.s3a.encryption.key", "SECRET"}},
	} {
		_, err := NewResolver(configOf(c.settings...)).Resolve(c.text)
		if wantError(t, err, nil, c.want); strings.Contains(err.Error(), "SECRET") {
			t.Errorf("the error shows a secret: %v", err)
		}
	}
}

func TestHDFSSettings(t *testing.T) {
	config := configOf(
		"dfs.nameservices", "a,b,c", "dfs.ha.namenodes.a", "y, x", "dfs.ha.namenodes.b", "z",
		"dfs.namenode.rpc-address.a.x", "ax:1", "dfs.namenode.rpc-address.a.y", "ay", "dfs.namenode.rpc-address.b.z", "bz:3",
		"dfs.namenode.rpc-address.c", "c1:4", "dfs.blocksize", "64M")
	for authority, want := range map[string]string{"a": "ay:8020 ax:1", "b": "bz:3", "c": "c1:4", "d": "d:8020", "ax:1": "ax:1"} {
		settings := must(readHDFSSettings(config, authority))(t)
		if got := strings.Join(settings.nameNodes, " "); got != want || settings.blockSize != 64<<20 {
			t.Errorf("%s has the settings %+v, want the NameNodes %s", authority, settings, want)
		}
	}
	for text, want := range map[string]fs.FileMode{"022": 0o022, "77": 0o077, "u=rwx,g=rx,o=": 0o027, "a=rx,u=rwx": 0o022} {
		if got := must(parseUmask(text))(t); got != want {
			t.Errorf("the umask %s is %o, want %o", text, got, want)
		}
	}
}
