package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/hbase"
)

// recursiveKey has Hadoop read the folders within an input folder.
const recursiveKey = "mapreduce.input.fileinputformat.input.dir.recursive"

// javaKeys sorts the -D keys that are particular to a tool. An entry that ends
// with a dot stands for every key under it.
type javaKeys struct {
	// used are the keys that the command reads.
	used []string
	// refused would change the result, and are not implemented. A key in both
	// lists is used.
	refused []string
}

// commonKeys are read below the commands.
func commonKeys() []string {
	return []string{
		"hbase.zookeeper.", "hbase.client.zookeeper.", "zookeeper.znode.parent", "hbase.rpc.timeout",
		"hbase.client.retries.number", "hbase.client.pause", "hbase.security.authentication",
		"hbase.client.registry.impl", "hbase.client.bootstrap.servers", "hbase.masters", "hbase.master.hostname", "hbase.master.port",
		"hbase.client.keytab.", "hbase.master.kerberos.principal", "hbase.regionserver.kerberos.principal", "hbase.rpc.protection",
		"hbase.ipc.client.fallback-to-simple-auth-allowed", "ipc.client.fallback-to-simple-auth-allowed", "hadoop.security.authentication", "hadoop.rpc.protection",
		"hbase.client.netty.tls.", "hbase.rpc.tls.", "hadoop.security.credential.",
		hbase.CompressorKey, rootDirKey, "fs.", "dfs.", mapLimitKey, compressKey, codecKey,
	}
}

// acceptKeys adds to the -D keys that a command knows.
func (a *app) acceptKeys(command *cobra.Command, keys javaKeys) {
	known := a.javaKeys[command]
	a.javaKeys[command] = javaKeys{used: append(known.used, keys.used...), refused: append(known.refused, keys.refused...)}
}

// checkJavaKeys refuses the -D keys that we would get wrong, and names once
// the keys and options that mean nothing without a JVM.
func (a *app) checkJavaKeys(command *cobra.Command) error {
	known := a.javaKeys[command]
	var ignored []string
	for _, p := range a.cluster.properties {
		switch {
		case matchesKey(known.used, p.key) || matchesKey(commonKeys(), p.key):
		case matchesKey(known.refused, p.key):
			return usagef("-D%s is not a key that hbmr implements, and ignoring it could change the result", p.key)
		case a.isForYARN(command, p.key):
		case !slices.Contains(ignored, "-D"+p.key):
			ignored = append(ignored, "-D"+p.key)
		}
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Annotations[unused] != nil {
			ignored = append(ignored, "--"+flag.Name)
		}
	})
	if len(ignored) > 0 && !a.called {
		a.log.Info("not used: " + strings.Join(ignored, ", "))
	}
	return nil
}

// untrimmed returns the value of a key that may be white space.
func (a *app) untrimmed(key string) string {
	for _, p := range slices.Backward(a.cluster.properties) {
		if p.key == key {
			return p.value
		}
	}
	return a.config.Get(key, "")
}

func matchesKey(entries []string, key string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		return entry == key || strings.HasSuffix(entry, ".") && strings.HasPrefix(key, entry)
	})
}
