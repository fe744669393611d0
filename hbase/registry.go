package hbase

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/conf"
)

// zooKeeperTimeout is how long one ZooKeeper server gets before the next is asked.
const zooKeeperTimeout = 3 * time.Second

// registry finds a cluster's entry points in ZooKeeper. It holds no session:
// they change rarely, and a job should not depend on ZooKeeper while it runs.
type registry struct {
	servers []string
	znode   string

	mu     sync.Mutex
	next   int
	cached *entryPoints
}

// entryPoints are addresses, each empty while nobody has that role.
type entryPoints struct {
	clusterID, master, meta string
}

func newRegistry(config *conf.Config) *registry {
	quorum, port := config.Get(quorumKey, "localhost"), config.Get(portKey, defaultPort)
	if observers := config.Get(clientQuorumKey, ""); observers != "" {
		quorum, port = observers, config.Get(clientPortKey, port)
	}
	servers := withPorts(quorum, port)
	return &registry{servers: servers, znode: config.Get(znodeKey, defaultZnode), next: rand.IntN(len(servers))}
}

func (r *registry) String() string { return strings.Join(r.servers, ",") + ":" + r.znode }

// current returns the entry points, reading them if they were forgotten.
func (r *registry) current(ctx context.Context) (entryPoints, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cached == nil {
		server := r.servers[r.next%len(r.servers)]
		found, err := r.read(ctx, server)
		if err != nil {
			r.next++
			return entryPoints{}, fmt.Errorf("ZooKeeper %s: %w", server, err)
		}
		r.cached = &found
	}
	return *r.cached, nil
}

func (r *registry) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cached = nil
}

func (r *registry) read(ctx context.Context, server string) (entryPoints, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, zooKeeperTimeout, errors.New("no answer"))
	defer cancel()
	// We dial, because the library hides why it could not.
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return entryPoints{}, err
	}
	const maxReply = 64 << 10
	session, _, err := zk.Connect([]string{socket.RemoteAddr().String()}, 2*zooKeeperTimeout,
		zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) { return socket, nil }),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(maxReply))
	if err != nil {
		return entryPoints{}, errors.Join(err, socket.Close())
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	found, err := r.readNodes(session)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return found, err
}

func (r *registry) readNodes(session *zk.Conn) (entryPoints, error) {
	var id pb.ClusterId
	var master pb.Master
	var meta pb.MetaRegionServer
	for _, node := range []struct {
		name    string
		message proto.Message
	}{{"hbaseid", &id}, {"master", &master}, {"meta-region-server", &meta}} {
		name := path.Join(r.znode, node.name)
		data, _, err := session.Get(name)
		if errors.Is(err, zk.ErrNoNode) {
			continue
		}
		if err == nil {
			err = decodeZnode(data, node.message)
		}
		if err != nil {
			return entryPoints{}, fmt.Errorf("read %s: %w", name, err)
		}
	}
	if id.GetClusterId() == "" {
		return entryPoints{}, permanent{fmt.Errorf("no HBase keeps its state under %s", r.znode)}
	}
	return entryPoints{clusterID: id.GetClusterId(), master: address(master.GetMaster()), meta: address(meta.GetServer())}, nil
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

func address(server *pb.ServerName) string {
	if server == nil {
		return ""
	}
	return net.JoinHostPort(server.GetHostName(), strconv.Itoa(int(server.GetPort())))
}
