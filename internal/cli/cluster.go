package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// clusterFlags say how to find the cluster.
type clusterFlags struct {
	login             loginFlags
	zk, bootstrap, fs string
	paths             []string
	properties        []property
	// compression applies to every cluster of a command.
	compression string
}

type property struct{ key, value string }

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	nameFlag(flags, &f.zk, "zk", "the cluster's ZooKeeper, as `HOST:PORT[:/ZNODE]`")
	nameFlag(flags, &f.bootstrap, "bootstrap", "masters or region servers to ask in place of ZooKeeper, as `HOST:PORT[,...]`")
	flags.StringArrayVar(&f.paths, "conf", nil, "a folder of site files, or one more XML file (`DIR|FILE`); default HBASE_CONF_DIR and HADOOP_CONF_DIR")
	f.login.register(flags, "", "the cluster")
	flags.FuncP("define", "D", "set a property (`KEY=VALUE`)", func(text string) error {
		key, value, found := strings.Cut(text, "=")
		if !found {
			return usagef("write -D KEY=VALUE")
		}
		f.properties = append(f.properties, property{strings.TrimSpace(key), value})
		return nil
	})
	flags.Func("rpc-compression", "compress cells on the wire with `CODEC`, for slow links: snappy, lz4, zstd, gzip or none", func(text string) error {
		f.compression = text
		return hbase.CheckCompressor(text)
	})
	// Hadoop's other generic options.
	flags.StringVar(&f.fs, "fs", "", "the default file system")
	flags.Lookup("fs").Hidden = true
	unusedFlags(flags, "jt", "libjars", "files", "archives", "tokenCacheFile")
}

func (f *clusterFlags) load() (*conf.Config, error) {
	config, err := conf.Load(f.paths...)
	if err != nil {
		return nil, err
	}
	if f.fs != "" {
		config.Set("fs.defaultFS", f.fs)
	}
	for _, p := range f.properties {
		config.Set(p.key, p.value)
	}
	f.login.apply(config)
	return config, pointAt(config, "--zk", f.zk, "--bootstrap", f.bootstrap)
}

// pointAt applies whichever of a cluster key and bootstrap servers was given.
func pointAt(config *conf.Config, keyFlag, key, serversFlag, servers string) error {
	switch {
	case key != "" && servers != "":
		return usagef("give %s or %s, not both", keyFlag, serversFlag)
	case key != "":
		if err := hbase.SetClusterKey(config, key); err != nil {
			return usagef("%s: %w", keyFlag, err)
		}
	case servers != "":
		if err := hbase.SetBootstrap(config, servers); err != nil {
			return usagef("%s: %w", serversFlag, err)
		}
	}
	return nil
}

// connect returns a client that lasts until the command ends.
func (a *app) connect(ctx context.Context, config *conf.Config) (*hbase.Client, error) {
	for _, client := range a.clients {
		if client.Config() == config {
			return client, nil // one pool bounds the calls to a server
		}
	}
	if a.cluster.compression != "" {
		config.Set(hbase.CompressorKey, a.cluster.compression)
	}
	client, err := hbase.Connect(ctx, config, a.log)
	if err != nil {
		return nil, adviseOnCluster(config, err)
	}
	a.clients = append(a.clients, client)
	return client, nil
}

// resolveAll reads paths from the command line.
func (a *app) resolveAll(urls []string) (paths []storage.Path, _ error) {
	for _, url := range urls {
		path, err := a.files.Resolve(url)
		if err != nil {
			return nil, usage(err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// tableArgument reads a table's name from the command line.
func tableArgument(text string) (schema.TableName, error) {
	name, err := schema.ParseTableName(text)
	return name, usage(err)
}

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
