//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/storage"
)

// walk lists all that is under a folder, which need not exist.
func walk(ctx context.Context, folder storage.Path) ([]storage.Info, error) {
	found, err := folder.List(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, child := range found {
		if child.IsDir() && err == nil {
			var below []storage.Info
			below, err = walk(ctx, child.Path)
			found = append(found, below...)
		}
	}
	return found, err
}

// checkLitter looks for checkpoints and spills, drafts among the output, and staging folders.
func (r *run) checkLitter(ctx context.Context) error {
	var litter []string
	for _, folder := range []string{"file://LOCAL", "HDFS", "S3"} {
		found, err := walk(ctx, r.path(r.expand(folder)))
		if err != nil {
			return err
		}
		for _, file := range found {
			name, url := file.Path.Base(), file.Path.String()
			isDraft := strings.HasPrefix(name, ".hbmr") || strings.HasPrefix(name, "_temporary") || strings.Contains(url, "/.tmp/")
			if isDraft || strings.Contains(url, r.workDir()+"/") {
				litter = append(litter, url)
			}
		}
	}
	staging, err := r.path("/hbase/staging/*__" + r.target + "__*").Glob(ctx)
	if err != nil {
		return err
	}
	for _, folder := range staging {
		content, err := folder.Path.List(ctx)
		if err != nil {
			return err
		}
		// Only a server's reply names a new staging folder. If that is lost, nobody can remove it.
		if r.emptyStaging = len(content) == 0 && r.mayLoseReplies && r.noticed(); !r.emptyStaging {
			litter = append(litter, folder.Path.String())
		}
	}
	if len(litter) > 0 {
		return fmt.Errorf("it leaves %q", litter)
	}
	return nil
}

// checkLitter looks for the snapshots and uploads that the round's jobs have left.
func (r *round) checkLitter() {
	snapshots, err := r.path("/hbase/.hbase-snapshot/[^.]*").Glob(r.t.Context())
	must(r.t, err)
	for _, snapshot := range snapshots {
		name := snapshot.Path.Base()
		// A job on a pipe has no checkpoint by which its next run could find the snapshot.
		warned := slices.ContainsFunc(r.runs, func(run *run) bool { return run.stdout && run.logged(name+" may be left behind") })
		if !r.oldLitter[name] && !warned {
			r.t.Errorf("the snapshot %s is left behind", name)
		}
		r.oldLitter[name] = true
	}
	if open := r.s3.OpenUploads(r.t); open > 0 {
		r.t.Errorf("%d uploads to S3 are left open", open)
	}
}
