//go:build faults

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// hangAfter is far more than any job takes once the servers are well.
const hangAfter = 3 * time.Minute

// process is one start of hbmr.
type process struct {
	command        *exec.Cmd
	stdout, stderr stream
	began, ended   time.Time
	done           chan struct{}
	cutInput       atomic.Bool
	hung           bool
}

// stream collects what comes through a pipe, until it is broken.
type stream struct {
	pipe io.ReadCloser

	mu   sync.Mutex
	text bytes.Buffer
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// start runs a command, and gives it input, if any, over the given time.
func start(command *exec.Cmd, input []byte, over time.Duration) (p *process, err error) {
	p = &process{command: command, done: make(chan struct{})}
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	if p.stdout.pipe, err = command.StdoutPipe(); err != nil {
		return nil, err
	}
	if p.stderr.pipe, err = command.StderrPipe(); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p.began = time.Now()
	go p.feed(stdin, input, over)
	go func() {
		var readers sync.WaitGroup
		for _, s := range []*stream{&p.stdout, &p.stderr} {
			readers.Go(func() { _, _ = io.Copy(s, s.pipe) }) // a fault may close it
		}
		readers.Wait()
		_ = command.Wait() // the outcome stays in ProcessState
		p.ended = time.Now()
		close(p.done)
	}()
	return p, nil
}

func (p *process) feed(stdin io.WriteCloser, input []byte, over time.Duration) {
	const portions = 32
	defer stdin.Close()
	for size := len(input)/portions + 1; len(input) > 0 && !p.cutInput.Load(); time.Sleep(over / portions) {
		n, err := stdin.Write(input[:min(size, len(input))])
		if input = input[n:]; err != nil {
			return
		}
	}
}

// endsWithin waits for the end, for at most so long.
func (p *process) endsWithin(patience time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(patience):
		return !p.running()
	}
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// await waits for the end. A process that hangs is made to print its stacks.
func (p *process) await(patience time.Duration) {
	if p.hung = p.hung || !p.endsWithin(patience); p.hung {
		p.signal(syscall.SIGQUIT)
		<-p.done
	}
}

func (p *process) signal(signal os.Signal) {
	_ = p.command.Process.Signal(signal) // it may have ended
}

// code returns the exit code as a shell gives it.
func (p *process) code() int {
	if status := p.command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.command.ProcessState.ExitCode()
}

// summary is what --json prints.
type summary struct {
	Error    string
	Result   json.RawMessage
	Counters map[string]map[string]int64
}

// summary looks in stderr too, where it goes when stdout carries cells.
func (p *process) summary() summary {
	return parseSummary(p.stderr.String() + "\n" + p.stdout.String())
}

// parseSummary returns the zero summary if the output has none.
func parseSummary(output string) (s summary) {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, `{"command":`) && json.Unmarshal([]byte(line), &s) == nil {
			return s
		}
	}
	return summary{}
}

func (p *process) String() string {
	stderr, shown := p.stderr.String(), 1500
	if p.hung {
		shown = 30_000
	}
	return fmt.Sprintf("%s\nexit %d after %s: ...%s", strings.Join(p.command.Args, " "), p.code(),
		p.ended.Sub(p.began).Round(time.Millisecond), stderr[max(len(stderr)-shown, 0):])
}
