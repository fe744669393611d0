package cli

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestRefusedUsageSaysWhatToWrite(t *testing.T) {
	nowhere := silentServer(t).Addr().String()
	for line, advice := range map[string]string{
		"rowcounter":    "write: hbmr rowcounter TABLE [COLUMN...] (see",
		"copytable a b": "write: hbmr copytable TABLE (see",
		"hfile check":   "write: hbmr hfile check FILE... (see",
		"copytable t --peer.uri=hbase+zk://h:2181/hbase": "with --peer.adr HOST",
		"synctable d a b --sourceuri=hbase+rpc://h:1":    "with --sourcezkcluster HOST",
		"rowcounter --peer.uri=x":                        "unknown flag: --peer.uri (see",
		"snapshot export -copy-to x":                     "name the snapshot with --snapshot, or",
		"rowcounter shop:orders --snapshot":              "use --direct",
		"rowcounter t --timeout soon":                    "such as 90m, 8h or 2d",
	} {
		wantOneLine(t, hbmr(t, nil, append([]string{"--zk", nowhere}, strings.Fields(line)...)...).want(t, exitUsage, advice))
	}
}

func TestFailuresSayWhatToDo(t *testing.T) {
	c, dir := testcluster.Main(t), t.TempDir()
	t.Chdir(dir)
	must(t, os.WriteFile("users.csv", []byte("id,name\n1,ann\n"), 0o600))
	hbmr(t, c, "importtsv", "t", "users.csv", "--family", "d").want(t, exitFailed, "for the local one write ./users.csv")
	hbmr(t, c, "hfile", "info", filepath.Join(dir, "users.csv")).want(t, exitFailed, "for the local one write file://"+dir)
	hbmr(t, c, "hfile", "info", "./absent").want(t, exitFailed, "does not exist; check the path")
	hbmr(t, c, "tables", "--conf", "users.csv").want(t, exitFailed, "it is not XML")
	hbmr(t, c, "tables", "absent").want(t, 0, "as in 'absent.*'")
	hbmr(t, c, "rowcounter", "hbase:meta", "--timeout", "2d").want(t, 0)

	denied := fmt.Errorf("make the folder hdfs://nn/x: %w", fs.ErrPermission)
	if err := (&app{config: &conf.Config{}}).adviseOnFiles(Commands(), denied); !strings.Contains(err.Error(), "give the HDFS user "+conf.HadoopUser()) {
		t.Errorf("got %v", err)
	}
}

func TestAMissingConfigurationIsNamed(t *testing.T) {
	closed := silentServer(t)
	_ = closed.Close()
	_, port, err := net.SplitHostPort(closed.Addr().String())
	must(t, err)
	config := &conf.Config{}
	config.Set("hbase.zookeeper.property.clientPort", port)
	config.Set("hbase.client.retries.number", "0")
	if _, err := (&app{}).connect(t.Context(), config); err == nil || !strings.Contains(err.Error(), "set HBASE_CONF_DIR") {
		t.Errorf("got %v", err)
	}
}
