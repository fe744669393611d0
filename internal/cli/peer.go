package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// outputPrefix marks the properties that Java applies to the output cluster alone.
const outputPrefix = "hbase.mapred.output."

// peerFlags say how to find a second cluster.
type peerFlags struct {
	side           string // as in --peer.bootstrap
	login          loginFlags
	key, bootstrap string
	paths          []string
}

func (f *peerFlags) register(flags *pflag.FlagSet) {
	nameFlag(flags, &f.key, "peer.adr", "the other cluster's ZooKeeper, as `HOST:PORT[:/ZNODE]`")
	f.registerBootstrap(flags, "peer")
	flags.StringArrayVar(&f.paths, "peer.conf", nil, "the other cluster's site files (`DIR|FILE`)")
	f.login.register(flags, "peer.", "the other cluster")
}

func (f *peerFlags) registerBootstrap(flags *pflag.FlagSet, side string) {
	f.side = side
	nameFlag(flags, &f.bootstrap, side+".bootstrap", "the "+side+" cluster's masters or region servers, in place of its ZooKeeper, as `HOST:PORT[,...]`")
}

// load returns the peer's configuration, or nil if no peer was named. As in
// Java it starts from the local one, unless the peer has files of its own.
func (f *peerFlags) load(a *app) (*conf.Config, error) {
	return f.loadAs(a, "--peer.adr", outputPrefix)
}

// loadAs is load for a tool with its own name for the cluster key, and its own
// prefix, or none, for the properties that apply to the peer alone.
func (f *peerFlags) loadAs(a *app, keyName, prefix string) (*conf.Config, error) {
	local, key := a.config, f.key
	if key == "" && f.bootstrap == "" && prefix == outputPrefix {
		key = local.Get(outputPrefix+"quorum", "")
	}
	if key == "" && f.bootstrap == "" && len(f.paths) == 0 {
		if f.login != (loginFlags{}) {
			return nil, usagef("--peer.keytab and --peer.principal are for another cluster; name it with --peer.adr or --peer.conf")
		}
		return nil, nil
	}
	peer := local.Clone()
	if len(f.paths) > 0 {
		peer = &conf.Config{}
	}
	for _, path := range f.paths {
		if err := peer.Add(path); err != nil {
			return nil, err
		}
	}
	if len(f.paths) == 0 { // the local files cannot vouch for the peer's replication
		peer.Set(sink.ReplicatesKey, "")
	}
	for _, p := range a.cluster.properties {
		if slices.Contains(sink.HFileKeys(), p.key) {
			peer.Set(p.key, p.value)
		}
	}
	if err := pointAt(peer, keyName, key, "--"+f.side+".bootstrap", f.bootstrap); err != nil {
		return nil, err
	}
	for _, name := range local.Keys() {
		if rest, found := strings.CutPrefix(name, prefix); found && prefix != "" {
			if rest == "quorum.port" {
				rest = "hbase.zookeeper.property.clientPort"
			}
			peer.Set(rest, local.Get(name, ""))
		}
	}
	shareLogin(local, peer)
	f.login.apply(peer)
	return peer, nil
}

// connectPeer connects to the cluster that peer names, or else to the local one.
func (a *app) connectPeer(ctx context.Context, peer *peerFlags, flag, prefix string) (*hbase.Client, error) {
	config, err := peer.loadAs(a, flag, prefix)
	if err != nil {
		return nil, err
	}
	return a.connect(ctx, cmp.Or(config, a.config))
}

// onPeer runs open with the peer's configuration in place of the local one, if there is a peer.
func (a *app) onPeer(peer *conf.Config, open func() error) error {
	if peer != nil {
		defer func(config *conf.Config, files *storage.Resolver) { a.config, a.files = config, files }(a.config, a.files)
		a.config, a.files = peer, a.filesOf(peer)
	}
	return open()
}
