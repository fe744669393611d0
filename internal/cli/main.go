package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// Main gives run the process's arguments, streams and signals, and exits with its code.
func Main(run func(context.Context, []string, Streams) int) {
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
		cancel(Interrupt{Signal: received})
	}()
	ballast := newBallast()
	code := run(ctx, os.Args[1:], Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
