package testcluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// jvm says how to start Java processes.
type jvm struct {
	path       classpath
	tempDir    string
	fullJIT    bool // else only the quick compiler, which halves the cost of a short run
	older      bool // runs an older release of HBase
	flags, env []string
}

// command prepares to run class. The JVM halts when this process ends, however
// that happens: see Launcher.java.
func (j jvm) command(ctx context.Context, flags []string, class string, args ...string) *exec.Cmd {
	common := []string{
		"-cp", j.path.String(),
		"-XX:-UsePerfData",
		"-XX:+ExitOnOutOfMemoryError",
		"-Djava.io.tmpdir=" + j.tempDir,
		"-Dfile.encoding=UTF-8",
		"-Djava.net.preferIPv4Stack=true",
		"-Dzookeeper.admin.enableServer=false", // it would listen on every address
		"-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
		"--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED",
	}
	for pkg := range strings.FieldsSeq(`java.nio java.lang java.lang.reflect java.util java.util.concurrent
		sun.nio.ch sun.net.dns sun.net.util jdk.internal.misc jdk.internal.ref`) {
		common = append(common, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	if !j.fullJIT {
		common = append(common, "-XX:TieredStopAtLevel=1")
	}
	program := olderJava()
	if !j.older {
		program, common = "java", append(common, "--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow")
	}
	launcher := []string{"Launcher", fmt.Sprint(os.Getpid()), class}
	cmd := exec.CommandContext(ctx, program, slices.Concat(common, j.flags, flags, launcher, args)...)
	cmd.Env = slices.Concat(os.Environ(), j.env, []string{"LC_ALL=C.UTF-8"}) // for arguments and file names beyond ASCII
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}                    // Ctrl-C is for the parent to handle
	return cmd
}

// process is a running JVM that logs to a file.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// startProcess starts cmd with stderr, and stdout unless taken, in a new log.
func startProcess(cmd *exec.Cmd, logDir, name string) (*process, error) {
	log, err := os.CreateTemp(logDir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the child writes through its own copy
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the outcome stays in cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// kill sends SIGKILL and waits for the end.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
	<-p.exited
}

const startTimeout = 5 * time.Minute

// awaitLog waits until the process has logged text.
func (p *process) awaitLog(ctx context.Context, text string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		running := p.running()
		log, err := os.ReadFile(p.log)
		if err != nil || bytes.Contains(log, []byte(text)) {
			return err
		}
		if !running {
			return p.failure(fmt.Errorf("%v before it logged %q", p.cmd.ProcessState, text))
		}
		select {
		case <-ctx.Done():
			return p.failure(fmt.Errorf("waiting for %q: %w", text, ctx.Err()))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// failure adds the end of the log to err.
func (p *process) failure(err error) error {
	log, readErr := os.ReadFile(p.log)
	if readErr != nil {
		return fmt.Errorf("%w (%w)", err, readErr)
	}
	return fmt.Errorf("%w; %s ends with:\n%s", err, p.log, tail(log))
}

func tail(output []byte) []byte {
	const size = 6 << 10
	return bytes.TrimSpace(output[max(0, len(output)-size):])
}
