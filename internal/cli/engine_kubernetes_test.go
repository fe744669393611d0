//go:build kubernetes

package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/kubernetes"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// onKubernetes has a real API server take manifests, and stands in for its nodes.
type onKubernetes struct {
	*testcluster.Kubernetes
	c       *testcluster.Cluster
	program string
	env     []string
}

// appliedJob is a Job as the API server gives it back, with its Secret in a folder.
type appliedJob struct {
	*testing.T
	program, manifest, mount, folder string
	pods                             int
	args                             []string
}

func (k onKubernetes) kubectl(t *testing.T, input string, args ...string) []byte {
	var stderr bytes.Buffer
	command := k.Kubectl(t.Context(), append(args, "--warnings-as-errors")...)
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("kubectl %s: %v: %s", args, err, &stderr)
	}
	return output
}

// apply does what a user is told to.
func (k onKubernetes) apply(t *testing.T, args ...string) appliedJob {
	j := appliedJob{T: t, program: k.program, mount: t.TempDir()}
	secrets := t.TempDir() + "/it's secret"
	if args = append(args, "--engine", "kubernetes", "--image", "hbmr:test", "--secret-dir", secrets, "--workers", "3"); k.c.KDC == nil {
		args = append(args, "--plan-dir", folderOf(t, k.c, nil).String())
	}
	launcher := exec.CommandContext(t.Context(), k.program, withCluster(k.c, args)...)
	var stderr bytes.Buffer
	launcher.Env, launcher.Stderr = append(slices.Clone(k.env), "AWS_EC2_METADATA_DISABLED=true", "AWS_SECRET_ACCESS_KEY="+engineSecret), &stderr
	manifest, err := launcher.Output()
	if j.manifest = string(manifest); err != nil || strings.Contains(j.manifest+stderr.String(), engineSecret) {
		t.Fatalf("got %v, or a secret: %s%s", err, &stderr, manifest)
	}
	_, advice, _ := strings.Cut(stderr.String(), "run: ")
	shell := exec.CommandContext(t.Context(), "sh", "-c", advice)
	shell.Env = k.Env
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", advice, err, output)
	}
	must(t, os.RemoveAll(secrets))

	var job struct {
		Spec struct {
			Completions int
			Template    struct {
				Spec struct {
					Containers []struct{ Args []string }
					Volumes    []struct{ Secret struct{ SecretName string } }
				}
			}
		}
	}
	must(t, json.Unmarshal(k.kubectl(t, j.manifest, "apply", "--validate=strict", "-f", "-", "-o", "json"), &job))
	pod := job.Spec.Template.Spec
	j.pods, j.args = job.Spec.Completions, pod.Containers[0].Args
	j.folder = j.args[slices.Index(j.args, "--")+1]
	var secret struct{ Data map[string][]byte }
	must(t, json.Unmarshal(k.kubectl(t, "", "get", "secret", pod.Volumes[0].Secret.SecretName, "-o", "json"), &secret))
	for name, data := range secret.Data {
		must(t, os.WriteFile(filepath.Join(j.mount, name), data, 0o440))
	}
	return j
}

// start runs a pod's command, with the variables replaced that a kubelet would replace.
func (j appliedJob) start(index int) (_ *os.Process, wait func() outcome) {
	expand := strings.NewReplacer("$$", "$", "$(JOB_COMPLETION_INDEX)", strconv.Itoa(index), kubernetes.SecretPath, j.mount)
	args := slices.Clone(j.args)
	for i := range args {
		args[i] = expand.Replace(args[i])
	}
	ctx, cancel := context.WithTimeout(j.Context(), 10*time.Minute)
	pod := exec.CommandContext(ctx, j.program, args...)
	var stdout, stderr bytes.Buffer
	pod.Dir, pod.Env, pod.Stdout, pod.Stderr = j.mount, []string{"TMPDIR=" + j.TempDir()}, &stdout, &stderr
	must(j, pod.Start())
	return pod.Process, sync.OnceValue(func() outcome {
		defer cancel()
		_ = pod.Wait() // the exit code tells
		return outcome{code: pod.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
	})
}

// run runs all pods, or only so many at once, and returns the first one's outcome.
func (j appliedJob) run(room int) outcome {
	var pods []func() outcome
	for index := range j.pods {
		if index >= room {
			pods[index-room]()
		}
		_, wait := j.start(index)
		pods = append(pods, wait)
	}
	first := pods[0]()
	if first.code == exitFailed || first.code == exitUsage { // the Job would end the others
		j.Fatalf("got %s", first)
	}
	for _, wait := range pods[1:] {
		wait().want(j, exitDone)
	}
	return first
}

// newKubernetes starts a server whose namespace objects to pods below the standard "restricted".
func newKubernetes(t *testing.T, c *testcluster.Cluster) onKubernetes {
	k := onKubernetes{Kubernetes: testcluster.StartKubernetes(t), c: c, program: buildStatic(t, "../../cmd/hbmr")}
	k.kubectl(t, "", "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
	return k
}

func TestKubernetes(t *testing.T) {
	f := newResumeFixture(t)
	c := f.c
	k := newKubernetes(t, c)
	tests := engineJobs(f, func(t *testing.T, args ...string) outcome { return k.apply(t, args...).run(3) })
	for name, test := range engineJobs(f, func(t *testing.T, args ...string) outcome {
		o := k.apply(t, args...).run(2)
		return o.want(t, o.code, "pod 2 is not running yet")
	}) {
		tests["too little room for "+name] = test
	}
	tests["killed pods"] = func(t *testing.T) {
		target := c.TableName(t, "")
		j := k.apply(t, "copytable", f.table, "--new.name", target, "--rate", "900", "--timeout", "1h", "-Dfs.s3a.secret.key="+engineSecret)
		first, firstEnd := j.start(0)
		second, secondEnd := j.start(1)
		for deadline := time.Now().Add(5 * time.Minute); !c.Exists(t, target) || c.Digest(t, target, testcluster.Scan{}).Cells == 0; time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("nothing is written")
			}
		}
		must(t, first.Kill())
		must(t, second.Kill())
		firstEnd().want(t, -1)
		secondEnd().want(t, -1)
		if o := j.run(3).want(t, exitDone); o.counter("ROWS_READ") != fixtureRows || !strings.Contains(j.manifest, "activeDeadlineSeconds: 3600") {
			t.Errorf("got %s from %s", o, j.manifest)
		}
		f.wantCopy(t, target)
		j.run(3).want(t, exitDone, "has ended already")
	}
	tests["rejects outlive the pod"] = func(t *testing.T) {
		j := k.apply(t, "importtsv", c.NewTable(t, []string{"d"}), hdfsText(t, f, "in"), "--columns", "HBASE_ROW_KEY,d:v")
		saved := regexp.MustCompile(`is saved as (\S+)`).FindAllStringSubmatch(j.run(3).want(t, exitRejected).stderr, -1)
		for _, match := range saved {
			if info, err := clusterPath(t, c, match[1]).Stat(t.Context()); err != nil || info.Size == 0 || !strings.HasPrefix(match[1], j.folder) {
				t.Errorf("%s: got %v, %v", match[1], info, err)
			}
		}
		if len(saved) != 2 {
			t.Errorf("got %s, want the lines and their reasons", saved)
		}
	}
	tests["text stays text"] = func(t *testing.T) {
		for _, text := range []string{"a\n---\nkind: Pod\n", "no", "\t\x01\u0085\u2028\ufeff", strings.Repeat("long  ", 100)} {
			if j := k.apply(t, "rowcounter", f.table, "--prefix", text); !slices.Contains(j.args, text) {
				t.Errorf("%q is not among %q", text, j.args)
			}
		}
	}
	tests["a user's program"] = func(t *testing.T) {
		own := k
		own.program = buildStatic(t, "../../examples/summary")
		wantSameSummary(t, c, own.program, func(args ...string) outcome { return own.apply(t, args...).run(3) })
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func TestKubernetesWithKerberos(t *testing.T) {
	c, source, target := securedCopy(t)
	k := newKubernetes(t, c)
	// A pod has none of the launcher's files.
	keytab, profile := copyOf(t, c.KDC.Keytab(testcluster.Creator)), filepath.Join(t.TempDir(), "krb5.conf")
	included := copyOf(t, c.KDC.Conf())
	must(t, os.WriteFile(profile, fmt.Appendln(nil, "include", included), 0o600))
	k.env = []string{"KRB5_CONFIG=" + profile}
	j := k.apply(t, "copytable", source, "--new.name", target, "--keytab", keytab)
	for _, file := range []string{keytab, profile, included} {
		must(t, os.Remove(file))
	}
	j.run(3).want(t, exitDone)
	wantSameCells(t, c, source, testcluster.Scan{}, c, target)
}

func copyOf(t *testing.T, file string) string {
	data, err := os.ReadFile(file)
	must(t, err)
	name := filepath.Join(t.TempDir(), filepath.Base(file))
	must(t, os.WriteFile(name, data, 0o600))
	return name
}
