package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/internal/testcluster"
)

const (
	accessController     = "org.apache.hadoop.hbase.security.access.AccessController"
	visibilityController = "org.apache.hadoop.hbase.security.visibility.VisibilityController"
)

// guarded is a standalone cluster that enforces grants, and perhaps labels,
// with the steps that CellSecurity.java has yet to take on it.
type guarded struct {
	*testcluster.Cluster
	script strings.Builder
}

// startGuarded starts a cluster for each list of coprocessors.
func startGuarded(t *testing.T, coprocessors ...string) []*guarded {
	clusters := make([]*guarded, len(coprocessors))
	var group errgroup.Group
	for i, classes := range coprocessors {
		group.Go(func() error {
			c, err := testcluster.Start(t.Context(), testcluster.Options{Standalone: true, Site: map[string]string{
				"hbase.security.authorization": "true", "hbase.coprocessor.master.classes": classes, "hbase.coprocessor.region.classes": classes,
			}})
			if err != nil {
				return err
			}
			t.Cleanup(func() { must(t, c.Stop()) })
			clusters[i] = &guarded{Cluster: c}
			clusters[i].add("await", "hbase:acl")
			if strings.Contains(classes, visibilityController) {
				clusters[i].add("await", "hbase:labels")
			}
			return nil
		})
	}
	must(t, group.Wait())
	return clusters
}

func (g *guarded) add(fields ...string) { fmt.Fprintln(&g.script, strings.Join(fields, "\t")) }

// runScripts takes the clusters' steps side by side, and returns each one's lines of output.
func runScripts(t *testing.T, clusters ...*guarded) [][]string {
	output := make([][]string, len(clusters))
	var group errgroup.Group
	for i, g := range clusters {
		script := filepath.Join(t.TempDir(), "script")
		must(t, os.WriteFile(script, []byte(g.script.String()), 0o600))
		g.script.Reset()
		group.Go(func() error {
			result, err := g.Java(t.Context(), "testdata/CellSecurity.java", script)
			output[i] = strings.Split(strings.TrimSuffix(result.Stdout, "\n"), "\n")
			return err
		})
	}
	must(t, group.Wait())
	return output
}

// as runs hbmr as an ordinary user.
func (g *guarded) as(t *testing.T, user string, args ...string) outcome {
	t.Setenv("HADOOP_USER_NAME", user)
	defer func() { must(t, os.Unsetenv("HADOOP_USER_NAME")) }() // Java would take an empty name as it is
	return hbmr(t, g.Cluster, args...)
}
