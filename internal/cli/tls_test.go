package cli

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/hbmr/hbmr/internal/testcluster"
)

const (
	storePassword = "open sesame "
	wrongPassword = "not-the-password"
)

// stores is a folder of what keytool has made from one authority.
type stores string

func (s stores) path(name string) string { return filepath.Join(string(s), name) }

// makeStores gives the server a certificate for localhost, in its common name
// alone unless serverNames adds to it.
func makeStores(t *testing.T, serverNames ...string) stores {
	s := stores(t.TempDir())
	keytool := func(line string, more ...string) {
		args := slices.Concat(strings.Fields("-J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt "+line), more, []string{"-storepass", storePassword})
		command := exec.CommandContext(t.Context(), "keytool", args...)
		command.Dir = string(s)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("keytool %s: %v\n%s", line, err, output)
		}
	}
	keytool("-genkeypair -keystore all.p12 -alias ca -keyalg EC -dname CN=authority -ext bc:c")
	keytool("-genkeypair -keystore all.p12 -alias server -keyalg RSA -dname CN=localhost -signer ca", serverNames...)
	keytool("-genkeypair -keystore all.p12 -alias client -keyalg EC -dname CN=client -signer ca")
	keytool("-genkeypair -keystore stranger.jks -storetype JKS -alias stranger -keyalg EC -dname CN=authority -keypass", storePassword)
	keytool("-exportcert -keystore all.p12 -alias ca -rfc -file trust.pem")
	keytool("-exportcert -keystore stranger.jks -alias stranger -rfc -file stranger.pem")
	for _, copy := range []string{"server -destkeystore server.jks -deststoretype JKS", "client -destkeystore client.jks -deststoretype JKS", "client -destkeystore client.p12"} {
		keytool("-importkeystore -srckeystore all.p12 -srcalias "+copy+" -srcstorepass", storePassword)
	}
	for _, store := range []string{"trust.jks -storetype JKS", "trust.p12", "client.p12"} {
		keytool("-importcert -alias ca -file trust.pem -keystore " + store)
	}

	// keytool exports no key.
	store, err := os.ReadFile(s.path("client.p12"))
	must(t, err)
	key, certificate, _, err := pkcs12.DecodeChain(store, storePassword)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	must(t, os.WriteFile(s.path("client.pem"), slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})), 0o600))
	return s
}

// site has servers speak only TLS, and demand a client certificate.
func (s stores) site() map[string]string {
	return map[string]string{
		"hbase.client.netty.tls.enabled":                "true",
		"hbase.server.netty.tls.enabled":                "true",
		"hbase.server.netty.tls.supportplaintext":       "false",
		"hbase.server.netty.tls.verify.client.hostname": "false", // it would depend on the machine's reverse DNS
		"hbase.rpc.tls.keystore.location":               s.path("server.jks"),
		"hbase.rpc.tls.keystore.password":               storePassword,
		"hbase.rpc.tls.truststore.location":             s.path("trust.jks"),
		"hbase.rpc.tls.truststore.password":             storePassword,
	}
}

func (s stores) key(name string) string { return "-Dhbase.rpc.tls.keystore.location=" + s.path(name) }
func (s stores) trust(name string) string {
	return "-Dhbase.rpc.tls.truststore.location=" + s.path(name)
}

const noKeyStore = "-Dhbase.rpc.tls.keystore.location="

func TestTLS(t *testing.T) {
	s := makeStores(t, "-ext", "san=dns:localhost")
	s.test(t, startCluster(t, testcluster.Options{Standalone: true, Site: s.site()}))
}

// test takes a cluster that demands client certificates.
func (s stores) test(t *testing.T, c *testcluster.Cluster) {
	table, plain := c.Awkward(t, "", 6), testcluster.Peer(t)
	byAddress := strings.Replace(masterOf(t, c), "localhost", "127.0.0.1", 1)
	run := func(t *testing.T, c *testcluster.Cluster, args ...string) outcome {
		o := hbmr(t, c, append(args, "-v")...)
		if output := o.stdout + o.stderr; strings.Contains(output, "sesame") || strings.Contains(output, wrongPassword) {
			t.Errorf("a password shows in %s", o)
		}
		return o
	}

	provider := "localjceks://file" + s.path("passwords.jceks")
	c.RunTool(t, "org.apache.hadoop.security.alias.CredentialShell", "create", "hbase.rpc.tls.keystore.password", "-value", storePassword, "-provider", provider)
	provider = "-Dhadoop.security.credential.provider.path=" + provider
	wrongKeyPassword := "-Dhbase.rpc.tls.keystore.password=" + wrongPassword
	wrongTrustPassword := "-Dhbase.rpc.tls.truststore.password=" + wrongPassword

	t.Run("count", func(t *testing.T) {
		rows := fmt.Sprintln(c.Digest(t, table, testcluster.Scan{}).Rows)
		for _, args := range [][]string{
			{s.key("client.jks"), s.trust("trust.jks")},
			{s.key("client.p12"), s.trust("trust.p12")},
			{s.key("client.p12"), s.trust("client.p12")},
			{s.key("client.pem"), s.trust("trust.pem")},
			{provider, wrongKeyPassword}, // the provider comes first, and lacks the other password
			{"--bootstrap", c.RegionServers[0], noZooKeeper(t)},
			{"--bootstrap", byAddress, "-Dhbase.client.netty.tls.verify.server.hostname=false"},
		} {
			if o := run(t, c, append(args, "rowcounter", table)...).want(t, 0); o.stdout != rows || strings.Contains(o.stderr, "not used") {
				t.Errorf("%s: want %s rows, got %s", args, rows, o)
			}
		}
	})
	t.Run("copy", func(t *testing.T) {
		c.HugeRow(t, table, []byte("huge"), "a", 6)
		there, back := plain.TableName(t, ""), c.TableName(t, "")
		run(t, c, "copytable", table, "--all.cells", "--new.name", there, "--peer.adr", plain.Key,
			"-Dhbase.mapred.output.hbase.client.netty.tls.enabled=false").want(t, 0)
		run(t, plain, "copytable", there, "--all.cells", "--new.name", back, "--peer.conf", c.ConfDir).want(t, 0)
		wantSameCells(t, c, table, testcluster.Scan{Raw: true}, plain, there)
		wantSameCells(t, c, table, testcluster.Scan{Raw: true}, c, back)
	})
	t.Run("refusals", func(t *testing.T) {
		for _, refusal := range []struct {
			cause string
			args  []string
		}{
			{"is not trusted", []string{s.trust("stranger.pem")}},
			{"is not trusted", []string{s.trust("stranger.pem"), "-Dhbase.client.netty.tls.verify.server.hostname=false"}},
			{"is not trusted", []string{"-Dhbase.rpc.tls.truststore.location="}},
			{`its certificate is for "localhost", not 127.0.0.1`, []string{"--bootstrap", byAddress}},
			{"it demands a client certificate", []string{noKeyStore}},
			{"it refused our certificate", []string{s.key("stranger.jks")}},
			{"it demands TLS", []string{"-Dhbase.client.netty.tls.enabled=false"}},
			{"it demands TLS", []string{"-Dhbase.client.netty.tls.enabled=false", "--bootstrap", byAddress}},
			{"it does not speak TLS", []string{"--zk", plain.Key}},
			{"client.jks: wrong password; check hbase.rpc.tls.keystore.password", []string{s.key("client.jks"), wrongKeyPassword}},
			{"client.p12: wrong password; check hbase.rpc.tls.keystore.password", []string{s.key("client.p12"), wrongKeyPassword}},
			{"trust.jks: wrong password; check hbase.rpc.tls.truststore.password", []string{wrongTrustPassword}},
			{"trust.p12: wrong password; check hbase.rpc.tls.truststore.password", []string{s.trust("trust.p12"), wrongTrustPassword}},
			{"trust.jks: wrong password", []string{provider, "-Dhadoop.security.credential.clear-text-fallback=false"}},
			{"no private key", []string{s.key("trust.jks")}},
			{"no private key", []string{s.key("trust.pem")}},
			{"no trusted certificate", []string{s.trust("client.jks")}},
			{"is not PEM, PKCS#12 or JKS", []string{s.trust("passwords.jceks")}},
			{"no such file", []string{s.key("absent")}},
			{"cannot check for revoked certificates", []string{"-Dhbase.rpc.tls.ocsp=true"}},
		} {
			// Under -v, a retry would add a line.
			wantOneLine(t, run(t, c, append(refusal.args, "rowcounter", table)...).want(t, exitFailed, refusal.cause))
		}
		t.Setenv("HADOOP_CREDSTORE_PASSWORD", wrongPassword)
		wantOneLine(t, run(t, c, "tables", provider).want(t, exitFailed, "passwords.jceks: wrong password; set HADOOP_CREDSTORE_PASSWORD"))
	})
}
