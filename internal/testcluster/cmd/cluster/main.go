// Command cluster runs real HBase clusters on loopback: one on HDFS and a
// standalone peer, the first of them with a filled table named demo.
//
//	cluster [-standalone] [-state FILE]                 until Ctrl-C
//	cluster [-standalone] [-state FILE] -- COMMAND...   while COMMAND runs
//
// COMMAND runs with HBMR_TEST_CLUSTER and HBASE_CONF_DIR set, and its exit code
// is passed on.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/internal/testcluster"
)

func main() {
	standalone := flag.Bool("standalone", false, "start only the standalone HBase")
	stateFile := flag.String("state", "", "describe the clusters in `FILE` (default: a temporary file)")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code, err := run(ctx, *standalone, *stateFile, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		code = cmp.Or(code, 1)
	}
	os.Exit(code)
}

func run(ctx context.Context, standalone bool, stateFile string, command []string) (code int, err error) {
	if len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			return 0, err
		}
	}
	fmt.Fprintln(os.Stderr, "Starting HBase. The first run also downloads it.")
	state, err := start(ctx, standalone)
	defer func() {
		for _, c := range []*testcluster.Cluster{state.Main, state.Peer} {
			if c != nil {
				err = errors.Join(err, c.Stop())
			}
		}
	}()
	if err != nil {
		return 0, err
	}
	first := cmp.Or(state.Main, state.Peer)
	if err := fillDemo(first.Fixture()); err != nil {
		return 0, err
	}
	// Absolute, since go test runs each package in its own directory.
	if stateFile, err = filepath.Abs(cmp.Or(stateFile, filepath.Join(first.Dir, "state.json"))); err != nil {
		return 0, err
	}
	if err := state.Write(stateFile); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.Remove(stateFile)) }()

	if len(command) > 0 {
		return runCommand(ctx, command, testcluster.StateEnv+"="+stateFile, "HBASE_CONF_DIR="+first.ConfDir)
	}
	fmt.Printf("HBase is running, with a table named demo. Its logs are in %s/logs.\n\n", first.Dir)
	fmt.Printf("For hbmr:   export HBASE_CONF_DIR=%s\n", first.ConfDir)
	fmt.Printf("  or:       --zk %s\n", first.ZK)
	if !standalone {
		fmt.Printf("The peer:   --peer.adr %s\n", state.Peer.Key)
	}
	fmt.Printf("For tests:  export %s=%s\n\n", testcluster.StateEnv, stateFile)
	fmt.Println("Ctrl-C stops it and removes its data.")
	<-ctx.Done()
	return 0, nil
}

// start returns the clusters that did start, even with an error.
func start(ctx context.Context, standalone bool) (testcluster.State, error) {
	var state testcluster.State
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		state.Peer, err = testcluster.Start(ctx, testcluster.Options{Standalone: true})
		return err
	})
	if !standalone {
		group.Go(func() (err error) {
			state.Main, err = testcluster.Start(ctx, testcluster.Options{})
			return err
		})
	}
	err := group.Wait()
	return state, err
}

func fillDemo(f *testcluster.Fixture) error {
	const rows, regions = 20_000, 4
	table := testcluster.Table{Name: "demo", Families: []testcluster.Family{{Name: "d"}}}
	for i := 1; i < regions; i++ {
		table.Splits = append(table.Splits, testcluster.RowKey(i*rows/regions))
	}
	if err := f.CreateTable(table); err != nil {
		return err
	}
	return f.Fill(table.Name, testcluster.Rows{Family: "d", Count: rows, Columns: 3, ValueSize: 20})
}

// runCommand returns the command's exit code as a shell would.
func runCommand(ctx context.Context, command []string, env ...string) (int, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
