package yarn

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/conf"
)

// Job is one application, with a task for each line of its input. All of its URLs
// must pass [CheckURL].
type Job struct {
	// Dir is a private local folder.
	Dir string
	// Files are the URLs of those that tasks find in their own folders.
	Files []string
	// Mapper is the task's command. Streaming splits it at spaces.
	Mapper string
	// Input and Output are URLs. Output must not exist.
	Input, Output string
	// Properties go into the job's configuration, which others can read.
	Properties *conf.Config
	// Submitted gets the application's name before YARN starts it.
	Submitted func(application string) error
	Log       *slog.Logger
}

// CheckURL refuses what Streaming would take for a list, a pattern or a variable,
// or what it cannot parse.
func CheckURL(url string) error {
	if i := strings.IndexAny(url, ",*?[]{}\\%#^|<>\"` \t\r\n"); i >= 0 {
		return fmt.Errorf("the %q in %q would mean more to Hadoop than a name", url[i], url)
	}
	return nil
}

// Run returns when the application is over, which it sees to if ctx ends first.
func (c *Client) Run(ctx context.Context, job Job) error {
	args, err := job.arguments()
	if err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	cmd := c.command(running, slices.Concat(c.streaming, args)...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start Hadoop Streaming: %w", err)
	}
	var log clientLog
	for lines, more := bufio.NewReader(output), true; more; {
		line, err := lines.ReadString('\n')
		before := log
		if more = err == nil; line != "" {
			log.read(line)
			job.Log.Debug("hadoop: " + strings.TrimSpace(line))
		}
		if log.application != before.application {
			if err := job.Submitted(log.application); err != nil {
				stop(err)
			}
		}
		if log.url != before.url {
			job.Log.Info(log.application + " is at " + log.url)
		}
	}
	if err = cmd.Wait(); err == nil {
		return nil
	}
	if log.application == "" {
		return cmp.Or(context.Cause(running), fmt.Errorf("the job was not submitted to YARN: %s (%w)", log.reason(), err))
	}
	if !log.ended {
		job.Log.Info("killing " + log.application)
		if err := c.Kill(ctx, log.application); err != nil {
			job.Log.Warn(err.Error())
		}
	}
	return cmp.Or(context.Cause(running), error(&Failure{Application: log.application, Reason: log.reason()}))
}

// Failure is an application's, in Hadoop's words.
type Failure struct{ Application, Reason string }

func (f *Failure) Error() string {
	return fmt.Sprintf("%s failed: %s; see: yarn logs -applicationId %[1]s", f.Application, f.Reason)
}

// arguments passes the properties in a file, where no shell script can touch them.
func (j Job) arguments() ([]string, error) {
	properties := j.Properties.Clone()
	for key, value := range map[string]string{
		"mapreduce.framework.name":                    "yarn",
		"mapreduce.job.reduces":                       "0",
		"mapreduce.input.lineinputformat.linespermap": "1",
		"mapreduce.job.sharedcache.mode":              "disabled", // the files hold secrets
		"stream.non.zero.exit.is.failure":             "true",
		"stream.map.input.ignoreKey":                  "true",
	} {
		properties.Set(key, value)
	}
	site, err := properties.SiteFile()
	path := filepath.Join(j.Dir, "streaming.xml")
	if err = errors.Join(err, os.WriteFile(path, site, 0o600)); err != nil {
		return nil, err
	}
	return []string{
		"-conf", path, "-files", strings.Join(j.Files, ","), "-mapper", j.Mapper, "-input", j.Input, "-output", j.Output,
		"-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat", "-outputformat", "org.apache.hadoop.mapred.lib.NullOutputFormat",
	}, nil
}
