package hbase

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/conf"
)

// The properties that say where a cluster's ZooKeeper is.
const (
	quorumKey = "hbase.zookeeper.quorum"
	portKey   = "hbase.zookeeper.property.clientPort"
	znodeKey  = "zookeeper.znode.parent"
	// Clients prefer these, which name observer nodes.
	clientQuorumKey = "hbase.client.zookeeper.quorum"
	clientPortKey   = "hbase.client.zookeeper.property.clientPort"

	defaultPort  = "2181"
	defaultZnode = "/hbase"
)

// SetClusterKey points config at the cluster of a key: HOST[,HOST...][:PORT][:/ZNODE].
// A host may have its own port. What the key leaves out keeps config's value.
func SetClusterKey(config *conf.Config, key string) error {
	bad := fmt.Errorf("%q is not a cluster key: write HOST[,HOST...]:PORT[:/ZNODE]", key)
	quorum, znode, hasZnode := strings.Cut(key, ":/")
	if hasZnode && (znode == "" || strings.HasPrefix(znode, "/") || strings.HasSuffix(znode, "/")) {
		return bad
	}
	port := config.Get(portKey, defaultPort)
	if at := strings.LastIndexByte(quorum, ':'); at >= 0 && !strings.ContainsAny(quorum[at:], ",]") {
		quorum, port = quorum[:at], quorum[at+1:]
	}
	if !validAddresses(withPorts(quorum, port)) {
		return bad
	}
	config.Set(registryKey, zooKeeperRegistry)
	config.Set(quorumKey, quorum)
	config.Set(portKey, port)
	config.Set(clientQuorumKey, "")
	if hasZnode {
		config.Set(znodeKey, "/"+znode)
	}
	return nil
}

func validAddresses(addresses []string) bool {
	for _, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" {
			return false
		}
	}
	return true
}

// withPorts splits a list of hosts, and gives port to those that have none.
func withPorts(quorum, port string) []string {
	var addresses []string
	for host := range strings.SplitSeq(quorum, ",") {
		host = strings.TrimSpace(host)
		if !strings.Contains(host, ":") || strings.HasSuffix(host, "]") {
			host += ":" + port
		}
		addresses = append(addresses, host)
	}
	return addresses
}
