package hbase

import (
	"context"
	"errors"
	"testing"
)

// scriptedDirectory answers for the servers that are in it, and fails for others.
type scriptedDirectory map[string]entryPoints

func (scriptedDirectory) String() string  { return "seed" }
func (scriptedDirectory) seeds() []string { return []string{"dead", "seed"} }

func (d scriptedDirectory) entryPoints(_ context.Context, server string) (entryPoints, error) {
	found, alive := d[server]
	if !alive {
		return found, errors.New("connection refused")
	}
	return found, nil
}

func TestRegistryTurnsOnlyToItsOwnCluster(t *testing.T) {
	servers := scriptedDirectory{"seed": {clusterID: "ours", master: "first", others: []string{"learnt", "reused"}}}
	r := &registry{directory: servers, servers: servers.seeds()}
	if found, err := r.current(t.Context()); err != nil || found.master != "first" {
		t.Fatalf("got %+v, %v", found, err)
	}
	delete(servers, "seed")
	servers["reused"] = entryPoints{clusterID: "theirs", master: "foreign"}
	servers["learnt"] = entryPoints{clusterID: "ours", master: "second", others: []string{"learnt", "reused"}}
	for range 4 { // from each place in the round
		r.forget()
		if found, err := r.current(t.Context()); err != nil || found.master != "second" {
			t.Fatalf("got %+v, %v", found, err)
		}
	}
}
