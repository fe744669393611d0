package testcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"
)

// StateEnv is the environment variable that names a State's file.
const StateEnv = "HBMR_TEST_CLUSTER"

// State describes running clusters to other processes.
type State struct {
	Main *Cluster // on HDFS, with two region servers
	Peer *Cluster // standalone
}

// Write saves the state, for StateEnv to name.
func (s State) Write(file string) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(data, '\n'), 0o600)
}

// Main returns HBase on HDFS with two region servers: the one that StateEnv
// describes, or else one that lives as long as this process.
func Main(t testing.TB) *Cluster {
	t.Helper()
	return must(sharedMain())(t)
}

// Peer is like Main, for a second, standalone HBase.
func Peer(t testing.TB) *Cluster {
	t.Helper()
	return must(sharedPeer())(t)
}

var (
	sharedMain = sync.OnceValues(func() (*Cluster, error) { return attachOrStart(Options{}) })
	sharedPeer = sync.OnceValues(func() (*Cluster, error) { return attachOrStart(Options{Standalone: true}) })
)

func attachOrStart(opts Options) (*Cluster, error) {
	file := os.Getenv(StateEnv)
	if file == "" {
		return Start(context.Background(), opts)
	}
	c, err := attach(file, opts.Standalone)
	if err != nil {
		return nil, fmt.Errorf("%s=%s: %w; start the clusters again, or unset it", StateEnv, file, err)
	}
	return c, nil
}

func attach(file string, standalone bool) (*Cluster, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var state State
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, err
	}
	c := state.Main
	if standalone {
		c = state.Peer
	}
	if c == nil {
		return nil, errors.New("this kind of cluster was not started")
	}
	conn, err := net.Dial("tcp", c.ZK)
	if err != nil {
		return nil, err
	}
	if err := conn.Close(); err != nil {
		return nil, err
	}
	path, err := hbaseClasspath(context.Background())
	if err != nil {
		return nil, err
	}
	c.connect(path, false)
	return c, nil
}
