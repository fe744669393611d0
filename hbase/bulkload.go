package hbase

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/descriptor"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/schema"
)

const (
	// loadTimeout allows for the flush that comes first. Each file adds a second.
	loadTimeout = 5 * time.Minute
	// maxRefusals bounds the rounds without progress that a server refuses.
	maxRefusals = 6
)

// ErrRefused is a server's answer to a bulk load that failed for any reason,
// from a split to a file that it cannot read.
var ErrRefused = errors.New("refused the files, and only its log says why")

// BulkLoad is a staging folder on the cluster's file system, and the calls
// that move HFiles from there into a table. It ends with Cleanup.
type BulkLoad struct {
	client *Client
	table  schema.TableName
	folder string

	budget   retry
	refusals int
}

// StagedFile is the file Family/Name in a staging folder. The servers' own
// user must be able to write it and its parent.
type StagedFile struct{ Family, Name string }

// PrepareBulkLoad has a server make a staging folder.
func (c *Client) PrepareBulkLoad(ctx context.Context, table schema.TableName) (*BulkLoad, error) {
	b := c.RejoinBulkLoad(table, "")
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	// Only the reply names the folder, so it is awaited as long as a load's, and
	// past an interrupt. A lost one leaves an empty folder.
	ctx, cancel := wait.Linger(ctx, interruptPatience)
	defer cancel()
	var reply pb2.PrepareBulkLoadResponse
	err := b.callAnyRegion(ctx, rpc.Call{Method: "PrepareBulkLoad", Timeout: loadTimeout}, &reply, func(region *pb.RegionSpecifier) proto.Message {
		return &pb2.PrepareBulkLoadRequest{Table: descriptor.NameProto(table), Region: region}
	})
	if err != nil {
		return nil, fmt.Errorf("prepare a bulk load of %s: %w", table, err)
	}
	b.folder = reply.GetStagingFolder()
	return b, nil
}

// RejoinBulkLoad returns the load that has a staging folder already.
func (c *Client) RejoinBulkLoad(table schema.TableName, folder string) *BulkLoad {
	return &BulkLoad{client: c, table: table, folder: folder, budget: retry{client: c}}
}

// Folder returns the staging folder's URL as the servers know it:
// ROOTDIR/staging/NAME. All users may write it, but none can list its parent,
// and NAME cannot be guessed.
func (b *BulkLoad) Folder() string { return b.folder }

// Load asks a region's server, once, to take the files in one step. After an
// error, it may have taken any of them, or may yet. Load is safe for
// concurrent use.
func (b *BulkLoad) Load(ctx context.Context, region Region, files []StagedFile) error {
	if region.Server == "" {
		return fmt.Errorf("no server holds the region %s now", region.Rows)
	}
	place := &location{Region: region, table: b.table}
	// A secured server demands a token. Given an empty one, it acts as itself.
	request := &pb2.BulkLoadRequest{Region: place.specifier(), AssignSequenceId: new(true), FileSystemToken: &pb2.Empty{}, StagingFolder: &b.folder}
	for _, file := range files {
		request.Files = append(request.Files, &pb2.BulkLoadRequest_File{Family: []byte(file.Family), Path: new(b.folder + "/" + file.Family + "/" + file.Name)})
	}
	call := rpc.Call{Method: "BulkLoadHFile", Timeout: loadTimeout + time.Duration(len(files))*time.Second}
	var reply pb.BulkLoadHFileResponse
	_, err := b.client.callRegion(ctx, place, call, request, &reply)
	if err == nil && !reply.GetLoaded() {
		err = fmt.Errorf("server %s %w", region.Server, ErrRefused)
	}
	if err != nil {
		return fmt.Errorf("load the region %s of %s: %w", region.Rows, b.table, err)
	}
	return nil
}

// Recover follows a round of calls to Load, of which at least one failed. It
// pauses and returns the regions for another round, or else the error that
// ends the load. A round that loaded something refills the budget of retries.
func (b *BulkLoad) Recover(ctx context.Context, failures []error, progress bool) (Regions, error) {
	if progress {
		b.budget.reset()
		b.refusals = 0
	}
	worst := failures[0]
	for _, failure := range failures {
		if rpc.Classify(failure) == rpc.GiveUp {
			return nil, failure
		}
		if errors.Is(failure, ErrRefused) {
			worst = failure
		}
	}
	if errors.Is(worst, ErrRefused) {
		if b.refusals++; b.refusals == maxRefusals {
			return nil, worst
		}
	}
	if err := b.budget.wait(ctx, worst); err != nil {
		return nil, err
	}
	return b.client.Regions(ctx, b.table)
}

// EnsureServed is for files that have left the staging folder in a call to Load
// that did not succeed. They are in the region's folder, where its next opening
// finds them. But a server that was taken for dead may have put them there after
// another had opened the region, so a region that has changed hands is moved again.
func (b *BulkLoad) EnsureServed(ctx context.Context, offered Region, refused bool) error {
	find := func() (Region, error) {
		regions, err := b.client.Regions(ctx, b.table)
		i := slices.IndexFunc(regions, func(r Region) bool { return bytes.Equal(r.Name, offered.Name) })
		if i < 0 {
			return Region{}, cmp.Or(err, fmt.Errorf("the region has split or merged since; %s", journal.Afresh))
		}
		return regions[i], nil
	}
	held, err := find()
	switch {
	case err != nil:
		return err
	case held.Server == offered.Server && refused:
		return errors.New("see its log; if the files are sound, move the region to another server, and resume")
	case held.Server == offered.Server:
		return nil
	}
	encoded := held.Name[bytes.LastIndexByte(held.Name[:len(held.Name)-1], '.')+1 : len(held.Name)-1]
	b.client.log.Warn(fmt.Sprintf("moving the region %s, so that it opens files whose load was not confirmed", encoded))
	request := &pb.MoveRegionRequest{Region: &pb.RegionSpecifier{Type: pb.RegionSpecifier_ENCODED_REGION_NAME.Enum(), Value: encoded}}
	// A server that has just started gets no region for some seconds.
	return b.client.retrying(ctx, func() error {
		if err := b.client.callMaster(ctx, "MoveRegion", request, &pb2.Empty{}); err != nil {
			return permanent{fmt.Errorf("move the region %s: %w", encoded, err)}
		}
		switch moved, err := find(); {
		case err != nil:
			return permanent{err}
		case moved.Server == held.Server:
			return fmt.Errorf("no other server takes the region %s; resume once one runs", encoded)
		}
		return nil
	})
}

// Cleanup has a server delete the staging folder with all that is in it.
func (b *BulkLoad) Cleanup(ctx context.Context) error {
	err := b.callAnyRegion(ctx, rpc.Call{Method: "CleanupBulkLoad"}, &pb2.Empty{}, func(region *pb.RegionSpecifier) proto.Message {
		return &pb2.CleanupBulkLoadRequest{StagingFolder: &b.folder, Region: region}
	})
	if err != nil {
		return fmt.Errorf("remove %s: %w", b.folder, err)
	}
	return nil
}

// callAnyRegion makes a call that names a region only to have access checked.
func (b *BulkLoad) callAnyRegion(ctx context.Context, call rpc.Call, reply proto.Message, request func(*pb.RegionSpecifier) proto.Message) error {
	return b.client.retrying(ctx, func() error {
		region, err := b.client.locate(ctx, b.table, nil)
		if err == nil {
			_, err = b.client.callRegion(ctx, region, call, request(region.specifier()), reply)
		}
		return err
	})
}
