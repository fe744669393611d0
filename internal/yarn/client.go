// Package yarn runs a program's tasks as a map-only job of Hadoop Streaming,
// through Hadoop's own commands, and speaks Streaming's protocol for a task.
package yarn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Client is Hadoop's commands on this machine.
type Client struct {
	// Env adds to their environment.
	Env []string

	streaming []string
	yarn      string
}

// Find looks under HADOOP_HOME, and then on the PATH.
func Find() (*Client, error) {
	home := os.Getenv("HADOOP_HOME")
	look := func(name string) string {
		if path, err := exec.LookPath(filepath.Join(home, "bin", name)); home != "" && err == nil {
			return path
		}
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
		return ""
	}
	c := &Client{yarn: look("yarn")}
	// The jar comes first, since Hadoop 2's mapred has no streaming.
	if hadoop := look("hadoop"); hadoop != "" {
		if jar := streamingJar(home, hadoop); jar != "" {
			c.streaming = []string{hadoop, "jar", jar}
		}
	}
	if mapred := look("mapred"); c.streaming == nil && mapred != "" {
		c.streaming = []string{mapred, "streaming"}
	}
	if c.streaming == nil || c.yarn == "" {
		return nil, errors.New("found no Hadoop client: --engine yarn needs the commands yarn and mapred, or yarn and hadoop with the Streaming jar; " +
			"put them on the PATH, or set HADOOP_HOME")
	}
	return c, nil
}

// streamingJar knows the layouts of Apache's archive and of Linux packages.
func streamingJar(home, hadoop string) string {
	hadoop, _ = filepath.EvalSymlinks(hadoop) // it was found a moment ago
	home = cmp.Or(home, filepath.Dir(filepath.Dir(hadoop)))
	for _, folder := range []string{"share/hadoop/tools/lib", "../hadoop-mapreduce"} {
		files, _ := os.ReadDir(filepath.Join(home, folder)) // one at most is there
		for _, file := range files {
			if name := file.Name(); strings.HasPrefix(name, "hadoop-streaming") && strings.HasSuffix(name, ".jar") {
				return filepath.Join(home, folder, name)
			}
		}
	}
	return ""
}

// command keeps Hadoop's process apart from the terminal's Ctrl-C, and ends all of it with ctx.
func (c *Client) command(ctx context.Context, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = slices.Concat(os.Environ(), c.Env, []string{"HADOOP_ROOT_LOGGER=INFO,console"}) // only the log names the application
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// killTimeout is far below the 15 minutes for which Hadoop tries a ResourceManager that is down.
const killTimeout = 3 * time.Minute

// Kill returns once an application is over, even after ctx has ended.
func (c *Client) Kill(ctx context.Context, application string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	output, err := c.command(ctx, c.yarn, "application", "-kill", application).CombinedOutput()
	if err == nil || bytes.Contains(output, []byte("doesn't exist in RM")) {
		return nil
	}
	var log clientLog
	for line := range strings.Lines(string(output)) {
		log.read(line)
	}
	return fmt.Errorf("%s may still be running (%w: %s); end it with: yarn application -kill %[1]s", application, err, log.reason())
}

// clientLog is what Hadoop's client has told so far.
type clientLog struct {
	application, url string
	// ended says that YARN has reported the application's failure.
	ended bool
	// complaint is the first line that tells of trouble.
	complaint, last string
}

var (
	jobLine       = regexp.MustCompile(`(?:Submitting tokens for job|Running job): job_(\d+_\d+)`)
	urlLine       = regexp.MustCompile(`The url to track the job: (\S+)`)
	endLine       = regexp.MustCompile(`Job job_\S+ (failed with state .*)`)
	complaintLine = regexp.MustCompile(`^Error: |^Exception in thread|Error [Ll]aunching job|^Container .* is running .*beyond|^AttemptID:\S+ Timed out`)
	causeLine     = regexp.MustCompile(`^Caused by: java.io.IOException: Cannot run program`)
)

func (l *clientLog) read(line string) {
	if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "at ") {
		return
	}
	l.last = line
	if match := jobLine.FindStringSubmatch(line); match != nil {
		l.application = "application_" + match[1]
	} else if match := urlLine.FindStringSubmatch(line); match != nil {
		l.url = match[1]
	} else if match := endLine.FindStringSubmatch(line); match != nil {
		l.ended, l.complaint = true, cmp.Or(l.complaint, "it "+match[1])
	} else if causeLine.MatchString(line) {
		l.complaint = line + "; is the program built for the nodes' processors?"
	} else if at := complaintLine.FindStringIndex(line); at != nil {
		l.complaint = cmp.Or(l.complaint, line[at[0]:])
	}
}

func (l *clientLog) reason() string { return fmt.Sprintf("%.600s", cmp.Or(l.complaint, l.last)) }
