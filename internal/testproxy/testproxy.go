// Package testproxy puts toxiproxy between a client and servers on loopback.
package testproxy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// detourHost is where a detour's proxies listen, each on the port of its server.
const detourHost = "127.0.0.2"

// Proxy stands before one server.
type Proxy struct{ *toxiproxy.Proxy }

// Start starts a proxy, which the caller must stop.
func Start(listen, upstream string) (Proxy, error) {
	p := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), upstream, listen, upstream)
	return Proxy{p}, p.Start()
}

// Trouble adds one of toxiproxy's toxics to the replies, and returns its name.
func (p Proxy) Trouble(kind, attributes string) (string, error) {
	toxic, err := p.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "attributes": %s}`, kind, attributes)))
	if err != nil {
		return "", err
	}
	return toxic.Name, nil
}

// Detour has a proxy for each server of a cluster. Servers name each other as
// localhost, so a client takes it if Hosts is its hosts file.
type Detour struct {
	Proxies []Proxy
	Hosts   string
}

// StartDetour writes the hosts file into dir.
func StartDetour(c *testcluster.Cluster, dir string) (*Detour, error) {
	d := &Detour{Hosts: filepath.Join(dir, "hosts")}
	ownName, err := os.Hostname() // Java looks it up
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(d.Hosts, fmt.Appendf(nil, "%s localhost\n127.0.0.1 %s\n", detourHost, ownName), 0o644); err != nil {
		return nil, err
	}
	for _, server := range slices.Concat(c.RegionServers, c.DataNodes, []string{c.Master, c.ZK, c.HDFS}) {
		port := server[strings.LastIndex(server, ":"):]
		p, err := Start(detourHost+port, "127.0.0.1"+port)
		if err != nil {
			d.Stop()
			return nil, err
		}
		d.Proxies = append(d.Proxies, p)
	}
	return d, nil
}

// ByName is the flag that makes an HDFS client take the detour to DataNodes too.
const ByName = "-Ddfs.client.use.datanode.hostname=true"

// Wrapper returns the words that, before a command, make it take the detour. It needs Linux.
func (d *Detour) Wrapper() []string {
	return []string{"unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, d.Hosts}
}

// Stop stops the proxies.
func (d *Detour) Stop() {
	for _, p := range d.Proxies {
		p.Stop()
	}
}
