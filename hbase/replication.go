package hbase

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
)

// ReplicationPeer is a cluster that another replicates to.
type ReplicationPeer struct {
	// ClusterKey is empty if the peer is a custom endpoint.
	ClusterKey string
	// Properties apply to connections to the peer.
	Properties map[string]string
}

// ReplicationPeer asks the master for a peer. Under access control that takes an administrator.
func (c *Client) ReplicationPeer(ctx context.Context, id string) (ReplicationPeer, error) {
	var reply pb2.PeerResponse
	err := c.callMaster(ctx, "GetReplicationPeerConfig", &pb2.PeerRequest{Id: &id}, &reply)
	if rpc.Threw(err, "ReplicationPeerNotFoundException") {
		return ReplicationPeer{}, fmt.Errorf("%s has no replication peer %q", c, id)
	}
	if err != nil {
		return ReplicationPeer{}, fmt.Errorf("look up the replication peer %q: %w", id, err)
	}
	peer := ReplicationPeer{ClusterKey: reply.GetPeer().GetClusterKey(), Properties: map[string]string{}}
	for _, property := range reply.GetPeer().GetConfiguration() {
		peer.Properties[property.GetName()] = property.GetValue()
	}
	return peer, nil
}
