// Package kubernetes writes the manifest of an Indexed Job.
package kubernetes

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// SecretPath is where pods find the files of the Secret that has the Job's name.
const SecretPath = "/etc/hbmr"

// Job is pods that all run at once.
type Job struct {
	Name, Image string
	Pods        int
	// Command and Args follow the image's entry point, with --shard I/N between them.
	Command string
	Args    []string
	// CPUs and MemoryMiB are each pod's.
	CPUs      int
	MemoryMiB int64
	// Deadline may be 0.
	Deadline time.Duration
	// FinalCodes, in rising order, are the exit codes that no retry would change.
	FinalCodes []int
}

// text is always quoted, so that no version of YAML takes it for anything else.
type text string

func (t text) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
}

// object is a part of a manifest, whose schema is the API server's.
type object = map[string]any

// nobody is the image's user.
const nobody = 65532

// Write prints the manifest.
func (j Job) Write(out io.Writer) error {
	args := []text{text(j.Command), text(fmt.Sprintf("--shard=$(JOB_COMPLETION_INDEX)/%d", j.Pods))}
	for _, arg := range j.Args {
		args = append(args, text(strings.ReplaceAll(arg, "$", "$$"))) // Kubernetes expands $(NAME), and halves $$
	}
	if i := slices.IndexFunc(j.Args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return fmt.Errorf(`a manifest holds only UTF-8, and %q is not; write a key's bytes as \xNN`, j.Args[i])
	}
	memory := fmt.Sprintf("%dMi", j.MemoryMiB)
	container := object{
		"name": "hbmr", "image": text(j.Image), "args": args,
		"resources": object{"requests": object{"cpu": j.CPUs, "memory": memory}, "limits": object{"memory": memory}},
		"volumeMounts": []object{
			{"name": "settings", "mountPath": SecretPath, "readOnly": true},
			{"name": "spills", "mountPath": "/tmp"},
		},
		"terminationMessagePolicy": "FallbackToLogsOnError",
		"securityContext":          object{"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": object{"drop": []string{"ALL"}}},
	}
	spec := object{
		"completionMode": "Indexed", "completions": j.Pods, "parallelism": j.Pods, "backoffLimit": max(j.Pods, 6),
		// No index has two pods at once, which the barrier between stages relies on.
		"podReplacementPolicy": "Failed",
		"podFailurePolicy": object{"rules": []object{
			{"action": "FailJob", "onExitCodes": object{"operator": "In", "values": j.FinalCodes}},
			{"action": "Ignore", "onPodConditions": []object{{"type": "DisruptionTarget", "status": "True"}}},
		}},
		"template": object{"spec": object{
			"restartPolicy": "Never", "automountServiceAccountToken": false, "containers": []object{container},
			"securityContext": object{"runAsNonRoot": true, "runAsUser": nobody, "fsGroup": nobody, "seccompProfile": object{"type": "RuntimeDefault"}},
			"volumes": []object{
				{"name": "settings", "secret": object{"secretName": text(j.Name), "defaultMode": 0o440}},
				{"name": "spills", "emptyDir": object{}},
			},
		}},
	}
	if j.Deadline > 0 {
		spec["activeDeadlineSeconds"] = int64(math.Ceil(j.Deadline.Seconds()))
	}
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := encoder.Encode(object{"apiVersion": "batch/v1", "kind": "Job", "metadata": object{"name": text(j.Name)}, "spec": spec})
	return errors.Join(err, encoder.Close())
}
