// Command hbmr counts, copies, exports and loads HBase tables.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/hbmr/hbmr/internal/cli"
)

func main() {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe then fails a write, and does not end the process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	go func() {
		received, _ := (<-signals).(syscall.Signal)
		signal.Stop(signals) // a second signal ends the process at once
		cancel(cli.Interrupt{Signal: received})
	}()
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
