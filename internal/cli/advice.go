package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/conf"
)

// adviseOnUsage says what to write in place of arguments that cobra has refused.
func adviseOnUsage(command *cobra.Command, err error) error {
	if unknown, found := errors.AsType[*pflag.NotExistError](err); found {
		// HBase 3 names clusters by URIs, and its guide gives these options first.
		older := map[string]string{"peer.uri": "peer.adr", "sourceuri": "sourcezkcluster", "targeturi": "targetzkcluster"}[unknown.GetSpecifiedName()]
		if command.Flag(older) != nil {
			return fmt.Errorf("%w; name the cluster with --%s HOST:PORT:/ZNODE", err, older)
		}
	} else if wrong := command.ValidateArgs(command.Flags().Args()); wrong != nil && wrong.Error() == err.Error() && !command.HasSubCommands() {
		return fmt.Errorf("%w; write: %s", err, synopsisOf(command))
	}
	return err
}

// adviseOnFiles completes an error that ends with no more than a file system's verdict.
func (a *app) adviseOnFiles(command *cobra.Command, err error) error {
	endsWith := func(verdict error) bool {
		return errors.Is(err, verdict) && strings.HasSuffix(err.Error(), verdict.Error())
	}
	switch {
	case endsWith(fs.ErrPermission) && strings.Contains(err.Error(), "hdfs://") && !strings.EqualFold(a.config.Get("hadoop.security.authentication", ""), "kerberos"):
		return fmt.Errorf("%w; give the HDFS user %s access, or choose another path (a local one starts with ./)", err, conf.HadoopUser())
	case endsWith(fs.ErrPermission):
		return fmt.Errorf("%w; give this user access, or choose another path", err)
	case !endsWith(fs.ErrNotExist):
		return err
	}
	for _, arg := range command.Flags().Args() {
		if local := a.localTwin(arg, err); local != "" {
			return fmt.Errorf("%w; a bare path follows fs.defaultFS, so for the local one write %s", err, local)
		}
	}
	return fmt.Errorf("%w; check the path", err)
}

// localTwin spells arg as a local path if that exists, and failure names arg on another file system.
func (a *app) localTwin(arg string, failure error) string {
	if _, err := os.Stat(arg); err != nil {
		return ""
	}
	switch path, err := a.files.Resolve(arg); {
	case err != nil || path.Scheme() == "file" || !strings.Contains(failure.Error(), path.String()):
		return ""
	case strings.HasPrefix(arg, "/"):
		return "file://" + arg
	}
	return "./" + arg
}

// adviseOnCluster explains a failure to connect where nothing has said where the cluster is.
func adviseOnCluster(config *conf.Config, err error) error {
	for _, key := range []string{"hbase.zookeeper.quorum", "hbase.client.zookeeper.quorum", "hbase.client.registry.impl"} {
		if config.Get(key, "") != "" {
			return err
		}
	}
	if len(config.Files()) > 0 {
		return err
	}
	return fmt.Errorf("%w. No site files were found: set HBASE_CONF_DIR, also in a crontab, or give --conf DIR", err)
}
