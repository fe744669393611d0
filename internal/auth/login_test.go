package auth

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
)

func write(t *testing.T, path, content string) string {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func hbaseService() principal { return principal{"hbase/localhost", testcluster.Realm} }

func logIn(t *testing.T, keytab, name string) (*Login, error) {
	var config conf.Config
	config.Set(KeytabKey, keytab)
	config.Set(PrincipalKey, name)
	login, err := NewLogin(t.Context(), &config, slog.New(slog.DiscardHandler))
	if err == nil {
		_, err = login.serviceTicket(t.Context(), hbaseService())
	}
	return login, err
}

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if _, refused := errors.AsType[Refusal](err); !refused || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") {
		t.Errorf("want a refusal that says %q, got %v", cause, err)
	}
}

// age makes a login's tickets look as if their time had passed.
func age(t *testing.T, l *Login) {
	must(t, l.locked(t.Context(), func() error {
		expired := *l.granting
		expired.start, expired.end = time.Now().Add(-time.Hour), time.Now()
		l.granting, l.services[hbaseService()] = &expired, &expired
		return nil
	}))
}

// expiredCache returns a cache's content with the end of its ticket moved into the past.
func expiredCache(t *testing.T, path string) string {
	cache, err := credentials.LoadCCache(path)
	must(t, err)
	end := binary.BigEndian.AppendUint32(nil, uint32(cache.Credentials[0].EndTime.Unix()))
	return strings.ReplaceAll(read(t, path), string(end), "\x60\x00\x00\x00")
}

func TestLogin(t *testing.T) {
	kdc := testcluster.NewKDC(t)
	t.Setenv("KRB5_CONFIG", kdc.Conf())
	keytab := kdc.Keytab(testcluster.Reader)

	t.Run("a keytab logs in again", func(t *testing.T) {
		login, err := logIn(t, keytab, "")
		must(t, err)
		first := login.services[hbaseService()]
		if again, _ := login.serviceTicket(t.Context(), hbaseService()); again != first {
			t.Error("a fresh ticket was not reused")
		}
		age(t, login)
		second, err := login.serviceTicket(t.Context(), hbaseService())
		if err != nil || !second.fresh() || !login.granting.fresh() || bytes.Equal(second.key.KeyValue, first.key.KeyValue) {
			t.Errorf("no new ticket: %v", err)
		}
	})

	t.Run("a cache is read again", func(t *testing.T) {
		cache, good := filepath.Join(t.TempDir(), "cache"), kdc.Cache(testcluster.Reader)
		t.Setenv("KRB5CCNAME", write(t, cache, expiredCache(t, good)))
		login, err := logIn(t, "", "")
		wantRefusal(t, err, "expired at 2021-01-14T08:25:36Z; run kinit")
		for _, useless := range []string{"", read(t, good)[:100], read(t, kdc.Cache(testcluster.Writer))} {
			write(t, cache, useless)
			_, err = login.serviceTicket(t.Context(), hbaseService())
			wantRefusal(t, err, "expired")
		}
		write(t, cache, read(t, good))
		_, err = login.serviceTicket(t.Context(), hbaseService())
		must(t, err)
	})

	t.Run("kinds of cache", func(t *testing.T) {
		dir := t.TempDir()
		file := write(t, filepath.Join(dir, "tktA"), read(t, kdc.Cache(testcluster.Reader)))
		write(t, filepath.Join(dir, "primary"), "tktA\n")
		for _, name := range []string{file, "FILE:" + file, "DIR:" + dir, "DIR::" + file} {
			t.Setenv("KRB5CCNAME", name)
			_, err := logIn(t, "", "reader")
			must(t, err)
		}
		_, err := logIn(t, "", "writer")
		wantRefusal(t, err, "is that of reader@HBMR.TEST, not of writer")
		for name, cause := range map[string]string{
			"KEYRING:persistent:1000": "of type KEYRING", "KCM:": "export KRB5CCNAME=FILE:", dir + "/none": "run kinit", keytab: "not a ticket cache",
		} {
			t.Setenv("KRB5CCNAME", name)
			_, err := logIn(t, "", "")
			wantRefusal(t, err, cause)
		}
	})

	t.Run("bad keytabs", func(t *testing.T) {
		content, dir := read(t, keytab), t.TempDir()
		both := write(t, filepath.Join(dir, "both"), content+read(t, kdc.Keytab(testcluster.Writer))[2:])
		_, err := logIn(t, both, "writer@"+testcluster.Realm)
		must(t, err)
		for path, cause := range map[string]string{
			both:                       "name one as the principal",
			filepath.Join(dir, "none"): "no such file",
			write(t, filepath.Join(dir, "cut"), content[:len(content)-3]):                         "cut is not a keytab, or is damaged",
			write(t, filepath.Join(dir, "gone"), strings.ReplaceAll(content, "reader", "nobody")): "does not know that principal",
			write(t, filepath.Join(dir, "swap"), strings.ReplaceAll(content, "reader", "writer")): "get a current keytab",
		} {
			_, err := logIn(t, path, "")
			wantRefusal(t, err, cause)
		}
	})

	t.Run("a KDC that is down", func(t *testing.T) {
		t.Setenv("KRB5_CONFIG", kdcFirst(t, closedAddress(t))+":"+kdc.Conf())
		_, err := logIn(t, keytab, "")
		must(t, err)
		t.Setenv("KRB5_CONFIG", kdcFirst(t, closedAddress(t)))
		_, err = logIn(t, keytab, "")
		if _, refused := errors.AsType[Refusal](err); refused || !strings.Contains(fmt.Sprint(err), "no KDC of HBMR.TEST answers") {
			t.Errorf("want an error that allows a retry, got %v", err)
		}
	})

	t.Run("clock skew", func(t *testing.T) {
		t.Setenv("KRB5CCNAME", kdc.Cache(testcluster.Reader))
		for _, code := range []int32{errorcode.KRB_AP_ERR_SKEW, errorcode.KDC_ERR_NEVER_VALID} {
			t.Setenv("KRB5_CONFIG", kdcFirst(t, skewedKDC(t, code)))
			for _, keytab := range []string{keytab, ""} {
				_, err := logIn(t, keytab, "")
				wantRefusal(t, err, "clock skew")
			}
		}
	})
}

func kdcFirst(t *testing.T, address string) string {
	return write(t, filepath.Join(t.TempDir(), "krb5.conf"), fmt.Sprintf("[realms]\n%s = {\nkdc = %s\n}\n", testcluster.Realm, address))
}

func closedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

// skewedKDC refuses everything, and is an hour ahead.
func skewedKDC(t *testing.T, code int32) string {
	refusal := messages.NewKRBError(hbaseService().kerberosName(), testcluster.Realm, code, "")
	refusal.STime = refusal.STime.Add(time.Hour)
	reply, err := refusal.Marshal()
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = ReadFrame(socket, maxKDCReply) // the client's error would show a failure here
			_, _ = socket.Write(AppendFrame(nil, reply))
			_ = socket.Close()
		}
	}()
	return listener.Addr().String()
}

func TestProfileReadsWhatSitesHave(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/d/ipa.conf", "[realms]\n A.COM = {\n  kdc = third:750\n }\n[libdefaults]\n ticket_lifetime = 1h\n")
	write(t, dir+"/d/ipa.conf.rpmsave", "[realms]\n A.COM = {\n  kdc = ignored\n }\n")
	write(t, dir+"/more", "[domain_realm]\n .b.com = B.COM\n odd.b.com = C.COM\n")
	t.Setenv("KRB5_CONFIG", dir+"/absent:"+write(t, dir+"/krb5.conf", `# A comment
[libdefaults]
	dns_canonicalize_hostname = fallback
	dns_lookup_kdc = no
	ticket_lifetime = 10h 30m
	default_ccache_name = FILE:/var/tickets/%{uid}
[realms]
	A.COM = {
		auth_to_local = RULE:[2:$1@$0](^.{3}@A\.COM$)s/@.*//
		auth_to_local_names = {
			kdc = not-a-server
		}
		; kdc = retired
		kdc = first.a.com # the main one
		kdc = https://proxy.a.com/KdcProxy
		kdc = tcp/[::1]
	}
	B.COM =
	{
		kdc = b
	}
include `+dir+"/more\nincludedir "+dir+"/d/\n"))
	p, err := loadProfile()
	must(t, err)
	for realm, want := range map[string][]string{"A.COM": {"first.a.com:88", "[::1]:88", "third:750"}, "B.COM": {"b:88"}} {
		if got, err := p.kdcs(t.Context(), realm); !slices.Equal(got, want) {
			t.Errorf("%s has the KDCs %q, %v", realm, got, err)
		}
	}
	_, err = p.kdcs(t.Context(), "C.COM")
	wantRefusal(t, err, "names no KDC of the realm C.COM")
	for service, want := range map[string]string{"s/x.y.b.com": "B.COM", "s/odd.b.com": "C.COM", "s/b.com": "HOME", "s/x.b.com@D": "D", "s": "HOME"} {
		if got := p.service(service, "HOME").realm; got != want {
			t.Errorf("%s is in %s, want %s", service, got, want)
		}
	}
	t.Setenv("KRB5CCNAME", "")
	if cache, err := findCache(p); cache != fmt.Sprint("/var/tickets/", os.Getuid()) || p.lifetime() != 630*time.Minute {
		t.Errorf("the cache is %s, %v, and the lifetime %s", cache, err, p.lifetime())
	}

	t.Setenv("KRB5_CONFIG", write(t, dir+"/loop", "include "+dir+"/loop"))
	if _, err := loadProfile(); !strings.Contains(fmt.Sprint(err), "include itself") {
		t.Errorf("a loop of includes gave %v", err)
	}
}
