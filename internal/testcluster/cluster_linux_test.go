package testcluster

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const ownerEnv = "HBMR_TEST_OWNER"

// TestMain can turn the test binary into a cluster's owner, which writes the
// state file, prints a line and waits to be killed.
func TestMain(m *testing.M) {
	file := os.Getenv(ownerEnv)
	if file == "" {
		m.Run()
		return
	}
	c, err := attachOrStart(Options{})
	if err == nil {
		err = State{Main: c}.Write(file)
	}
	fmt.Println(err)
	_, _ = os.Stdin.Read(make([]byte, 1)) // ends if the test dies first
}

func TestClusterOfAnotherProcess(t *testing.T) {
	file := filepath.Join(t.TempDir(), "state.json")
	owner := exec.Command(os.Args[0])
	owner.Env = append(os.Environ(), ownerEnv+"="+file, StateEnv+"=")
	must(owner.StdinPipe())(t)
	output := bufio.NewReader(must(owner.StdoutPipe())(t))
	check(t, owner.Start())
	t.Cleanup(func() { _, _ = owner.Process.Kill(), owner.Wait() })
	if line := must(output.ReadString('\n'))(t); line != "<nil>\n" {
		t.Fatal(line)
	}
	c := must(attach(file, false))(t)
	servers := processes(t, c.ConfDir)
	equal(t, "JVMs", len(servers), 6)

	t.Run("listens on loopback only", func(t *testing.T) {
		addresses := listening(t, append(servers, processes(t, Peer(t).ConfDir)...))
		slices.Sort(addresses)
		equal(t, "addresses", slices.Compact(addresses), []string{"0100007F"})
	})

	t.Run("recovers from a region server's death", func(t *testing.T) {
		table := c.NewTable(t, []string{"d"}, RowKey(50))
		c.Fill(t, table, Rows{Family: "d", Count: 100, Columns: 1, ValueSize: 10})
		want := c.Digest(t, table, Scan{})
		for i, server := range c.RegionServers {
			check(t, c.KillRegionServer(i))
			equal(t, "digest", c.Digest(t, table, Scan{}), want)
			equal(t, "server", c.Regions(t, table)[0].Server, c.RegionServers[1-i])
			check(t, c.RestartRegionServer(i))
			c.Move(t, table, RowKey(0))
			equal(t, "server after a restart", c.Regions(t, table)[0].Server, server)
		}
	})

	t.Run("restarts what a client left dead", func(t *testing.T) {
		check(t, c.KillRegionServer(0))
		equal(t, "region servers", len(processes(t, c.ConfDir, regionServer)), 1)
		check(t, c.Stop()) // only detaches
		awaitProcesses(t, 2, c.ConfDir, regionServer)
	})

	t.Run("leaves nothing after SIGKILL", func(t *testing.T) {
		check(t, owner.Process.Kill())
		awaitProcesses(t, 0, c.Dir)
		if _, err := os.Stat(c.Dir); !os.IsNotExist(err) {
			t.Errorf("%s is left: %v", c.Dir, err)
		}
	})
}

func TestFailedStartShowsTheLogAndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	_, err := Start(t.Context(), Options{Standalone: true, Heap: "lots"})
	if err == nil || !strings.Contains(err.Error(), "Invalid maximum heap size") {
		t.Errorf("error: %v", err)
	}
	equal(t, "files", len(must(os.ReadDir(temp))(t)), 0)
	equal(t, "processes", processes(t, temp), nil)
}

func TestMissingProgramIsNamed(t *testing.T) {
	java := must(exec.LookPath("java"))(t)
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	_, err := Start(t.Context(), Options{})
	equal(t, "error", fmt.Sprint(err), "java is not on PATH: install JDK 25 to run a real HBase")
	check(t, os.Symlink(java, filepath.Join(bin, "java")))
	_, err = Start(t.Context(), Options{})
	equal(t, "error", fmt.Sprint(err), "mvn is not on PATH: install Maven to run a real HBase")
}

// processes returns the /proc directories of those whose command line has all texts.
func processes(t *testing.T, texts ...string) []string {
	var dirs []string
	for _, file := range must(filepath.Glob("/proc/[0-9]*/cmdline"))(t) {
		line, err := os.ReadFile(file)
		lacks := func(text string) bool { return !bytes.Contains(line, []byte(text)) }
		if err == nil && !slices.ContainsFunc(texts, lacks) {
			dirs = append(dirs, filepath.Dir(file))
		}
	}
	return dirs
}

func awaitProcesses(t *testing.T, want int, texts ...string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); len(processes(t, texts...)) != want; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("running: %v, want %d", processes(t, texts...), want)
		}
	}
}

// listening returns the addresses, in /proc's hex, on which processes listen.
func listening(t *testing.T, processes []string) []string {
	sockets := map[string]bool{}
	for _, dir := range processes {
		for _, fd := range must(filepath.Glob(dir + "/fd/*"))(t) {
			if target, err := os.Readlink(fd); err == nil {
				sockets[target] = true
			}
		}
	}
	var addresses []string
	for _, table := range must(filepath.Glob("/proc/net/tcp*"))(t) {
		for line := range strings.Lines(string(must(os.ReadFile(table))(t))) {
			const local, state, inode, listen = 1, 3, 9, "0A"
			if f := strings.Fields(line); f[state] == listen && sockets["socket:["+f[inode]+"]"] {
				address, _, _ := strings.Cut(f[local], ":")
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}
