package hbase

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/rpc"
)

// zooKeeperTimeout is how long one ZooKeeper server gets before the next is asked.
const zooKeeperTimeout = 3 * time.Second

// zooKeeper reads a cluster's znodes. It holds no session: they change rarely,
// and a job should not depend on ZooKeeper while it runs.
type zooKeeper struct {
	servers []string
	parent  string
}

func newZooKeeper(config *conf.Config) *zooKeeper {
	quorum, port := config.Get(quorumKey, "localhost"), config.Get(portKey, defaultPort)
	if observers := config.Get(clientQuorumKey, ""); observers != "" {
		quorum, port = observers, config.Get(clientPortKey, port)
	}
	return &zooKeeper{servers: withPorts(quorum, port), parent: config.Get(znodeKey, defaultZnode)}
}

func (z *zooKeeper) String() string { return strings.Join(z.servers, ",") + ":" + z.parent }

func (z *zooKeeper) seeds() []string { return z.servers }

func (z *zooKeeper) entryPoints(ctx context.Context, server string) (entryPoints, error) {
	var id pb.ClusterId
	var master pb.Master
	var meta pb.MetaRegionServer
	if err := z.read(ctx, server, znode{"hbaseid", &id, nil}, znode{"master", &master, nil}, znode{"meta-region-server", &meta, nil}); err != nil {
		return entryPoints{}, err
	}
	if id.GetClusterId() == "" {
		return entryPoints{}, permanent{fmt.Errorf("ZooKeeper %s: no HBase keeps its state under %s", server, z.parent)}
	}
	return entryPoints{clusterID: id.GetClusterId(), master: address(master.GetMaster()), meta: address(meta.GetServer())}, nil
}

// znode is a node under the parent, and the message that it fills if it exists.
type znode struct {
	name    string
	message proto.Message
	// changed, if set, gets the id of the transaction that wrote it last.
	changed *int64
}

func (z *zooKeeper) read(ctx context.Context, server string, nodes ...znode) error {
	ctx, cancel := context.WithTimeoutCause(ctx, zooKeeperTimeout, errors.New("no answer"))
	defer cancel()
	err := z.readInSession(ctx, server, nodes)
	switch {
	case err == nil:
		return nil
	case demandsLogin(err):
		err = rpc.Fatal{Err: errors.New("it demands a login, which hbmr cannot give; name a master or a region server with --bootstrap, or --peer.bootstrap for a peer")}
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return fmt.Errorf("ZooKeeper %s: %w", server, err)
}

// demandsLogin covers a znode's ACL, and a server that closes every session
// without SASL. The library has no name for the code that the latter sends.
func demandsLogin(err error) bool {
	return errors.Is(err, zk.ErrNoAuth) || strings.HasSuffix(err.Error(), "unknown error: -124")
}

func (z *zooKeeper) readInSession(ctx context.Context, server string, nodes []znode) error {
	// We dial, because the library hides why it could not.
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return err
	}
	const maxReply = 64 << 10
	session, _, err := zk.Connect([]string{socket.RemoteAddr().String()}, 2*zooKeeperTimeout,
		zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) { return socket, nil }),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(maxReply))
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	for _, node := range nodes {
		name := path.Join(z.parent, node.name)
		data, stat, err := session.Get(name)
		if errors.Is(err, zk.ErrNoNode) {
			continue
		}
		if err == nil {
			err = decodeZnode(data, node.message)
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		if node.changed != nil {
			*node.changed = stat.Mzxid
		}
	}
	return nil
}

// decodeZnode reads 0xFF, the writer's name after its length, and a message.
func decodeZnode(data []byte, message proto.Message) error {
	if len(data) >= 5 && data[0] == 0xFF {
		data = data[min(5+int64(binary.BigEndian.Uint32(data[1:])), int64(len(data))):]
	}
	return decodeMarked(data, message)
}

// decodeMarked reads a message as HBase stores them, after the magic PBUF.
func decodeMarked(data []byte, message proto.Message) error {
	encoded, marked := bytes.CutPrefix(data, []byte("PBUF"))
	if !marked {
		return errors.New("not a protobuf message")
	}
	return proto.Unmarshal(encoded, message)
}
