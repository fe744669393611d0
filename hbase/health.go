package hbase

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
)

// Health is what one server said to one question.
type Health struct {
	Role, Address string
	Err           error
}

// AskZooKeepers asks each of config's ZooKeeper servers, unless it names
// bootstrap servers. It also returns the servers that they point to.
func AskZooKeepers(ctx context.Context, config *conf.Config) (answers []Health, next []string) {
	if config.Get(registryKey, zooKeeperRegistry) != zooKeeperRegistry {
		return nil, nil
	}
	z := newZooKeeper(config)
	for _, server := range z.seeds() {
		found, err := z.entryPoints(ctx, server)
		answers, next = append(answers, Health{"ZooKeeper", server, err}), append(next, found.master, found.meta)
	}
	return answers, slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(next))), func(s string) bool { return s == "" })
}

// AskServers makes one call to each master and region server, by the name that
// it has registered, and returns the cluster's version too.
func (c *Client) AskServers(ctx context.Context) (version string, answers []Health, _ error) {
	const timeout, serversAtOnce = 10 * time.Second, 256
	status, err := c.clusterStatus(ctx)
	if err != nil {
		return "", nil, fmt.Errorf("list the servers: %w", err)
	}
	answers = []Health{{Role: "master", Address: address(status.GetMaster())}} // it has just answered
	for _, backup := range status.GetBackupMasters() {
		answers = append(answers, Health{Role: "backup master", Address: address(backup)})
	}
	masters := len(answers)
	for _, live := range status.GetLiveServers() {
		answers = append(answers, Health{Role: "region server", Address: address(live.GetServer())})
	}
	var group errgroup.Group
	group.SetLimit(serversAtOnce)
	for i := 1; i < len(answers); i++ {
		group.Go(func() error {
			call := rpc.Call{Address: answers[i].Address, Service: rpc.AdminService, Method: "GetServerInfo", Timeout: timeout}
			if i < masters {
				call.Service, call.Method = rpc.MasterService, "IsMasterRunning"
			}
			// These refusals prove the name, the port and the login as well.
			if _, err := c.pool.Invoke(ctx, call, &pb2.Empty{}, &pb2.Empty{}); !rpc.Threw(err, "ServerNotRunningYetException") && !Denied(err) {
				answers[i].Err = err
			}
			return nil
		})
	}
	_ = group.Wait() // nothing above fails
	slices.SortFunc(answers[masters:], func(a, b Health) int { return strings.Compare(a.Address, b.Address) })
	return status.GetHbaseVersion().GetVersion(), answers, nil
}
