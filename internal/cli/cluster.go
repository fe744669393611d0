package cli

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/schema"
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

// filesOf returns the stores that a configuration describes. They last until the command ends.
func (a *app) filesOf(config *conf.Config) *storage.Resolver {
	files := storage.NewResolver(config)
	a.resolvers = append(a.resolvers, files)
	return files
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
