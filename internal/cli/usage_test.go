package cli

import (
	"bufio"
	"encoding/json"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/sink"
)

func wantOneLine(t *testing.T, o outcome) {
	t.Helper()
	if strings.Count(o.stderr, "\n") != 1 || o.stdout != "" {
		t.Errorf("want one line on stderr and nothing else, got %s", o)
	}
}

// silentServer accepts connections and never answers.
func silentServer(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestWrongUsageIsRefusedBeforeConnecting(t *testing.T) {
	nowhere := silentServer(t).Addr().String()
	for line, cause := range map[string]string{
		`rowcount t`:                                      "unknown command",
		`rowcounter`:                                      "at least 1",
		`rowcounter t --nope`:                             "unknown flag",
		`rowcounter t --startrow`:                         "needs an argument",
		`rowcounter t --startrow \xZZ`:                    `bad escape \xZZ`,
		`rowcounter t --stoprow a\x4`:                     `bad escape \x4`,
		`rowcounter t --startrow b --stoprow a`:           "comes after",
		`rowcounter t --range=b,a`:                        "comes after",
		`rowcounter t --range=a`:                          "START,STOP",
		`rowcounter t --starttime 5 --endtime 4`:          "comes before",
		`rowcounter t --starttime 01/02/2024`:             "not a time",
		`rowcounter t --filter NoSuchFilter()`:            "NoSuchFilter",
		`rowcounter t --sample 1`:                         "such as 1%",
		`rowcounter t -p 0`:                               "from 1 up",
		`rowcounter t -p 99999`:                           "limit",
		`rowcounter t -Dkey`:                              "KEY=VALUE",
		`rowcounter a/b`:                                  "not a table name",
		`copytable t --new.name u --peer.adr=`:            "give it a value",
		`copytable t --new.name u --hfile-output=`:        "give it a value",
		`copytable t --new.name u --families=`:            "give it a value",
		`copytable t --peer.adr x --new.name=`:            "give it a value",
		`copytable t --new.name u --zk=`:                  "give it a value",
		`copytable t --new.name u --dry-run --memory 1MB`: "--memory",
		`copytable t`:                                     "--new.name",
		`copytable t --peer.adr hbase://x`:                "not a cluster key",
		`copytable t --new.name u --allow all`:            "not one of",
		`copytable t --new.name u --families a:b:c`:       "not a family name",
		`copytable t --new.name u --memory much`:          "write a size",
		`copytable t --new.name u -Dimport.filter=x`:      "could change the result",
		`copytable t --new.name u --map-output-codec=x`:   "--map-output-codec",
	} {
		wantOneLine(t, hbmr(t, nil, append([]string{"--zk", nowhere}, strings.Fields(line)...)...).want(t, exitUsage, cause))
	}
}

func TestBadTablesFailInOneLine(t *testing.T) {
	c := testcluster.Peer(t)
	table, disabled := c.NewTable(t, []string{"d"}), c.NewTable(t, []string{"d"})
	c.Disable(t, disabled)
	for line, cause := range map[string]string{
		"rowcounter absent":                                     "table absent does not exist",
		"rowcounter nowhere:absent":                             "does not exist",
		"rowcounter " + disabled:                                "is disabled",
		"rowcounter " + table + " x:q":                          `no family "x"`,
		"rowcounter " + table + " d:q --countDeleteMarkers":     "by family only",
		"copytable " + table + " --new.name " + disabled:        "is disabled",
		"copytable " + table + " --new.name hbase:meta":         "HBase's own",
		"rowcounter " + table + " --zk " + c.ZK + ":/elsewhere": "no HBase keeps its state under /elsewhere",
	} {
		wantOneLine(t, hbmr(t, c, strings.Fields(line)...).want(t, exitFailed, cause))
	}
	var got summary
	o := hbmr(t, c, "rowcounter", "absent", "--json").want(t, exitFailed)
	if err := json.Unmarshal([]byte(o.stdout), &got); err != nil || got.ExitCode != exitFailed || !strings.Contains(got.Error, "absent") {
		t.Errorf("got %s (%v)", o, err)
	}
	hbmr(t, c, "rowcounter", "-Dmapreduce.map.memory.mb=4096", "-libjars", "a.jar", table).want(t, 0, "not used: -Dmapreduce.map.memory.mb, --libjars\n")
}

func TestUnreachableClusterFailsInOneLine(t *testing.T) {
	closed := silentServer(t)
	_ = closed.Close()
	for cause, address := range map[string]net.Addr{"connection refused": closed.Addr(), "no answer": silentServer(t).Addr()} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			wantOneLine(t, hbmr(t, nil, "rowcounter", "t", "--zk", address.String()).want(t, exitFailed, "cannot reach HBase at "+address.String(), cause))
		})
	}
}

func TestSignalsStopTheJob(t *testing.T) {
	closed := silentServer(t)
	_ = closed.Close()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		command := hbmrCommand(t, nil, "rowcounter", "t", "-v", "--zk", closed.Addr().String())
		stderr, err := command.StderrPipe()
		if err != nil || command.Start() != nil {
			t.Fatal("cannot start hbmr", err)
		}
		lines, last := bufio.NewScanner(stderr), ""
		lines.Scan() // the first retry shows that it is running
		if err := command.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		for lines.Scan() {
			last = lines.Text()
		}
		_ = command.Wait()
		if code := command.ProcessState.ExitCode(); code != 128+int(signal) || !strings.Contains(last, "not complete") {
			t.Errorf("after %s: exit %d, %q", signal, code, last)
		}
	}
}

func TestAClosedPipeEndsQuietlyAfterCleaningUp(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil || reader.Close() != nil {
		t.Fatal("cannot make a pipe", err)
	}
	defer writer.Close()
	var stderr strings.Builder
	command := hbmrCommand(t, testcluster.Peer(t), "rowcounter", "hbase:meta")
	command.Stdout, command.Stderr = writer, &stderr
	_ = command.Run()
	// A process that the signal itself ended has no exit code.
	if code := command.ProcessState.ExitCode(); code != 128+int(syscall.SIGPIPE) || stderr.Len() > 0 {
		t.Errorf("exit %d, %q", code, stderr.String())
	}
}

func TestHelpNeedsNoConfiguration(t *testing.T) {
	t.Setenv("HBASE_CONF_DIR", t.TempDir()+"/absent")
	for _, line := range []string{"help RowCounter", "completion bash", "__complete row"} {
		if o := hbmr(t, nil, strings.Fields(line)...).want(t, 0); o.stdout == "" {
			t.Errorf("%s prints nothing", line)
		}
	}
}

func TestJavaArgumentsAreNormalized(t *testing.T) {
	for line, want := range map[string]string{
		"ROWCOUNTER t":                          "rowcounter -- t",
		"-conf f -D a=b --Dc=d rowcounter -q t": "rowcounter --conf f -D a=b -Dc=d -q -- t",
		"rowcounter -p 3 t -range=a,b -1":       "rowcounter -p 3 --range=a,b -- t -1",
		"rowcounter --startrow -a -- -t":        "rowcounter --startrow -a -- -t",
		"rowcounter t --range a,b --range c,d":  "rowcounter --range a,b -- t",
		"rowcounter tables":                     "rowcounter -- tables",
		"help RowCounter":                       "help rowcounter",
		"snapshot export -snapshot s":           "exportsnapshot --snapshot s",
		driverClass + " import t d":             "import -- t d",
	} {
		root := newRoot(&app{})
		if got := normalize(root, strings.Fields(line)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s becomes %q, want %s", line, got, want)
		}
	}
}

func TestOnlyThePeersOwnSettingsSayThatItReplicatesBulkLoads(t *testing.T) {
	a := &app{config: &conf.Config{}}
	a.config.Set(sink.ReplicatesKey, "true") // as in the source's site file
	flags := peerFlags{key: "peer:2181"}
	for _, want := range []bool{false, true} {
		if peer, err := flags.load(a); err != nil || peer.Bool(sink.ReplicatesKey, false) != want {
			t.Errorf("with the properties %v, want %v: %v", a.cluster.properties, want, err)
		}
		a.cluster.properties = []property{{sink.ReplicatesKey, "true"}}
	}
}
