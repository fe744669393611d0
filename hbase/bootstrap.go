package hbase

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
)

// The properties that have a client ask HBase's own servers instead of ZooKeeper.
const (
	registryKey  = "hbase.client.registry.impl"
	bootstrapKey = "hbase.client.bootstrap.servers"
	mastersKey   = "hbase.masters"

	zooKeeperRegistry = "org.apache.hadoop.hbase.client.ZKConnectionRegistry"
	rpcRegistry       = "org.apache.hadoop.hbase.client.RpcConnectionRegistry"
	masterRegistry    = "org.apache.hadoop.hbase.client.MasterRegistry"
)

// bootstrapTimeout is how long one server gets before the next is asked.
const bootstrapTimeout = 5 * time.Second

// SetBootstrap points config at the cluster of some masters or region servers:
// HOST[:PORT][,HOST[:PORT]...]. The default port is the master's.
func SetBootstrap(config *conf.Config, servers string) error {
	if !validAddresses(withPorts(servers, masterPort(config))) {
		return fmt.Errorf("%q is not a list of servers: write HOST:PORT[,HOST:PORT...]", servers)
	}
	config.Set(registryKey, rpcRegistry)
	config.Set(bootstrapKey, servers)
	return nil
}

func masterPort(config *conf.Config) string {
	if port := config.Get("hbase.master.port", "0"); port != "0" {
		return port
	}
	return "16000"
}

// bootstrap asks masters and region servers for the entry points.
type bootstrap struct {
	pool    *rpc.Pool
	servers []string
}

func newBootstrap(config *conf.Config, pool *rpc.Pool, class string) *bootstrap {
	servers := config.Get(mastersKey, config.Get("hbase.master.hostname", "localhost"))
	if class == rpcRegistry {
		servers = config.Get(bootstrapKey, servers)
	}
	return &bootstrap{pool: pool, servers: withPorts(servers, masterPort(config))}
}

func (b *bootstrap) String() string { return strings.Join(b.servers, ",") }

func (b *bootstrap) seeds() []string { return b.servers }

func (b *bootstrap) entryPoints(ctx context.Context, server string) (entryPoints, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, bootstrapTimeout, errors.New("no answer"))
	defer cancel()
	found, err := b.read(ctx, server, rpc.RegistryService)
	// An address does not say whether it is a master's, whose principal may differ.
	if _, refused := errors.AsType[auth.Refusal](err); refused {
		if found, masterErr := b.read(ctx, server, rpc.MasterRegistryService); masterErr == nil {
			return found, nil
		}
	}
	return found, err
}

func (b *bootstrap) read(ctx context.Context, server string, service rpc.Service) (entryPoints, error) {
	ask := func(method string, reply proto.Message) error {
		_, err := b.pool.Invoke(ctx, rpc.Call{Address: server, Service: service, Method: method}, &pb2.Empty{}, reply)
		return err
	}
	var id pb2.ClusterIdResponse
	var active pb2.ServersResponse
	var meta pb2.MetaLocationsResponse
	err := ask("GetClusterId", &id)
	if err == nil {
		err = ask("GetActiveMaster", &active)
	}
	if err == nil {
		err = ask("GetMetaRegionLocations", &meta)
	}
	if err != nil && strings.Contains(err.Error(), "UnsupportedOperationException") { // a method that it lacks
		return entryPoints{}, rpc.Fatal{Err: fmt.Errorf("server %s is too old to bootstrap from; use --zk", server)}
	}
	if err != nil {
		return entryPoints{}, err
	}
	if id.GetId() == "" {
		return entryPoints{}, fmt.Errorf("server %s is still starting", server)
	}
	found := entryPoints{clusterID: id.GetId()}
	for _, master := range active.Servers {
		found.master = address(master)
	}
	for _, location := range meta.Locations {
		if location.GetRegion().GetReplicaId() == 0 {
			found.meta = address(location.GetServer())
		}
	}

	// With the other servers known, a job outlives those that it was given. A
	// failure here leaves fewer to turn to: HBase 2.4 lacks the second call.
	var masters pb2.MastersResponse
	var nodes pb2.ServersResponse
	_, _ = ask("GetMasters", &masters), ask("GetBootstrapNodes", &nodes)
	for _, master := range masters.Masters {
		found.others = append(found.others, address(master.GetServer()))
	}
	for _, node := range nodes.Servers {
		found.others = append(found.others, address(node))
	}
	return found, nil
}
