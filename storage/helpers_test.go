package storage

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hbmr/hbmr/conf"
)

// TestMain keeps the machine's AWS settings, and its metadata service, out of reach.
func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err is one line that wraps kind, if given, and holds every text.
func wantError(t testing.TB, err, kind error, texts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got the error %v, want one line that wraps %v and holds %q", err, kind, texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the error %q lacks %q", err, text)
		}
	}
}

func wantNetworkError(t testing.TB, err error, texts ...string) {
	t.Helper()
	if wantError(t, err, nil, texts...); !isNetworkError(err) {
		t.Fatalf("the error %q holds no *net.OpError", err)
	}
}

func configOf(pairs ...string) *conf.Config { return with(&conf.Config{}, pairs...) }

func with(config *conf.Config, pairs ...string) *conf.Config {
	for pair := range slices.Chunk(pairs, 2) {
		config.Set(pair[0], pair[1])
	}
	return config
}

func resolve(t testing.TB, config *conf.Config, text string) Path {
	t.Helper()
	resolver := NewResolver(config)
	t.Cleanup(func() { check(t, resolver.Close()) })
	return must(resolver.Resolve(text))(t)
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func put(t testing.TB, p Path, data []byte) Path {
	t.Helper()
	check(t, p.WriteFile(t.Context(), data, 0o666))
	return p
}

func readAll(t testing.TB, p Path) ([]byte, error) {
	file, err := p.Open(t.Context())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stream := file.Stream(0, file.Size())
	defer stream.Close()
	return io.ReadAll(stream)
}

func wantContent(t testing.TB, p Path, want []byte) {
	t.Helper()
	if got := must(readAll(t, p))(t); !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes that are not the %d written", p, len(got), len(want))
	}
}

// wantNames compares paths relative to root; a folder's ends with a slash.
func wantNames(t testing.TB, root Path, infos []Info, want ...string) {
	t.Helper()
	var got []string
	for _, info := range infos {
		name := strings.TrimPrefix(info.Path.String(), strings.TrimSuffix(root.String(), "/")+"/")
		if info.IsDir() {
			name += "/"
		}
		got = append(got, name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// deadAddress refuses connections.
func deadAddress(t testing.TB) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().String()
}

// proxy relays connections to a server, until it is frozen or cut.
type proxy struct {
	address string
	frozen  atomic.Bool   // replies are dropped
	dropped chan struct{} // told of each dropped reply that it has room for
	cutIn   atomic.Int64  // counts replies down to one that cuts its connection
	delay   atomic.Int64  // of each reply, as a time.Duration
	mu      sync.Mutex
	conns   []net.Conn
}

// startProxy relays to target. With no target it takes connections and never answers.
func startProxy(t testing.TB, target string) *proxy {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	p := &proxy{address: listener.Addr().String(), dropped: make(chan struct{}, 1)}
	t.Cleanup(func() {
		listener.Close()
		p.cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.mu.Lock()
			p.conns = append(p.conns, client)
			p.mu.Unlock()
			if target != "" {
				go p.relay(client, target)
			}
		}
	}()
	return p
}

func (p *proxy) relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, err := server.Read(buffer)
		if err != nil || p.cutIn.Add(-1) == 0 {
			return
		}
		if time.Sleep(time.Duration(p.delay.Load())); !p.frozen.Load() {
			_, _ = client.Write(buffer[:n])
			continue
		}
		select {
		case p.dropped <- struct{}{}:
		default:
		}
	}
}

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}
