package hbase

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/rpc"
)

// entryPoints are addresses, each empty while nobody has that role.
type entryPoints struct {
	clusterID, master, meta string
	// others are more servers that could have given this answer.
	others []string
}

// directory is a set of servers that each know a cluster's entry points.
type directory interface {
	fmt.Stringer
	seeds() []string
	entryPoints(ctx context.Context, server string) (entryPoints, error)
}

// registry remembers a cluster's entry points until one of them fails.
type registry struct {
	directory

	mu        sync.Mutex
	servers   []string
	next      int
	clusterID string
	cached    *entryPoints
}

func newRegistry(config *conf.Config, pool *rpc.Pool) (*registry, error) {
	r := &registry{}
	switch class := config.Get(registryKey, zooKeeperRegistry); class {
	case zooKeeperRegistry:
		r.directory = newZooKeeper(config)
	case rpcRegistry, masterRegistry:
		r.directory = newBootstrap(config, pool, class)
	default:
		return nil, fmt.Errorf("%s is %s, which hbmr does not know; give --zk or --bootstrap", registryKey, class)
	}
	r.servers = r.seeds()
	r.next = rand.IntN(len(r.servers))
	return r, nil
}

// current returns the entry points, reading them if they were forgotten.
func (r *registry) current(ctx context.Context) (entryPoints, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cached != nil {
		return *r.cached, nil
	}
	var found entryPoints
	err := r.askInTurn(ctx, func(server string) (err error) {
		found, err = r.entryPoints(ctx, server)
		if err == nil && r.clusterID != "" && found.clusterID != r.clusterID {
			err = fmt.Errorf("%s belongs to another cluster than at first", server)
		}
		return err
	})
	if err != nil {
		return entryPoints{}, err
	}
	r.cached, r.clusterID = &found, found.clusterID
	r.servers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.seeds(), found.others))))
	return found, nil
}

// askInTurn tries each server once, until one answers. Each round starts with
// another, since a server's knowledge can lag. The caller holds mu.
func (r *registry) askInTurn(ctx context.Context, ask func(server string) error) (err error) {
	for range r.servers {
		r.next++
		err = ask(r.servers[r.next%len(r.servers)])
		if _, isPermanent := errors.AsType[permanent](err); err == nil || isPermanent || rpc.Classify(err) == rpc.GiveUp || ctx.Err() != nil {
			break
		}
	}
	return err
}

func (r *registry) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cached = nil
}

func address(server *pb.ServerName) string {
	if server == nil {
		return ""
	}
	return net.JoinHostPort(server.GetHostName(), strconv.Itoa(int(server.GetPort())))
}
