package hbase

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
)

// remoteScanner drives one scanner on a region server. It fetches one reply
// ahead of its reader, and keeps the lease alive while the reader is slow.
type remoteScanner struct {
	// replies is closed after the region's last reply, or after a failure.
	replies chan scanReply
	// err is that failure. It may be read once replies is closed.
	err error

	client    *Client
	region    *location
	cancel    context.CancelFunc
	finished  sync.WaitGroup
	buffers   *replyBuffers
	replyRows uint32

	id       *uint64 // nil unless the scanner is open on the server
	sequence uint64
	lease    time.Duration
	calls    int64
}

// replyBuffers take turns: the reader has one while the other is being filled.
type replyBuffers [2][]byte

func (c *Client) takeReplyBuffers() *replyBuffers {
	if buffers, kept := c.replyBuffers.Get().(*replyBuffers); kept {
		return buffers
	}
	return new(replyBuffers)
}

// scanReply is valid until the next one is received.
type scanReply struct {
	cells      cell.Block
	partial    bool // the last row may go on
	regionEnds bool
	scanEnds   bool // no later region has anything either
}

func (c *Client) openScanner(ctx context.Context, region *location, scan *pb2.Scan, replyRows uint32) *remoteScanner {
	ctx, cancel := context.WithCancel(ctx)
	r := &remoteScanner{client: c, region: region, replies: make(chan scanReply), cancel: cancel, replyRows: replyRows}
	r.buffers = c.takeReplyBuffers()
	r.finished.Go(func() {
		r.err = r.fetch(ctx, scan)
		close(r.replies)
		r.release(ctx)
	})
	return r
}

// close ends the scanner and returns how many calls it made.
func (r *remoteScanner) close() int64 {
	r.cancel()
	r.finished.Wait()
	r.client.replyBuffers.Put(r.buffers)
	return r.calls
}

func (r *remoteScanner) fetch(ctx context.Context, scan *pb2.Scan) error {
	request := &pb2.ScanRequest{Region: r.region.specifier(), Scan: scan}
	for turn := 0; ; turn++ {
		reply, err := r.next(ctx, request, &r.buffers[turn%2])
		if err != nil {
			return err
		}
		if err := r.handOver(ctx, reply); err != nil || reply.regionEnds {
			return err
		}
		request = &pb2.ScanRequest{ScannerId: r.id}
	}
}

func (r *remoteScanner) next(ctx context.Context, request *pb2.ScanRequest, buffer *[]byte) (scanReply, error) {
	request.NumberOfRows = &r.replyRows
	request.HandlesPartials, request.HandlesHeartbeats = new(true), new(true)
	var response pb.ScanResponse
	cells, err := r.call(ctx, request, &response, buffer)
	if err != nil {
		return scanReply{}, err
	}
	if response.MoreResultsInRegion == nil {
		// That is not the region's end: the server has forgotten the scanner.
		r.id = nil
		return scanReply{}, fmt.Errorf("server %s closed the scanner", r.region.Server)
	}
	if r.id == nil {
		r.id, r.lease = response.ScannerId, time.Duration(response.GetTtl())*time.Millisecond
	}
	if err := cell.Block(cells).Check(); err != nil {
		if _, tooLarge := errors.AsType[cell.TooLarge](err); tooLarge {
			return scanReply{}, permanent{err}
		}
		return scanReply{}, fmt.Errorf("server %s: %w", r.region.Server, err)
	}
	if len(response.Results) > 0 {
		return scanReply{}, permanent{fmt.Errorf("server %s does not send cell blocks", r.region.Server)}
	}
	partial := response.PartialFlagPerResult
	reply := scanReply{cells: cells, partial: len(partial) > 0 && partial[len(partial)-1]}
	reply.scanEnds = response.MoreResults != nil && !*response.MoreResults
	if reply.regionEnds = reply.scanEnds || !*response.MoreResultsInRegion; reply.regionEnds {
		r.id = nil
	}
	return reply, nil
}

// call numbers a request, so that the server refuses it if we missed a reply.
// Only a server that was too busy to start on it is asked again.
func (r *remoteScanner) call(ctx context.Context, request *pb2.ScanRequest, response *pb.ScanResponse, buffer *[]byte) ([]byte, error) {
	request.NextCallSeq = new(r.sequence)
	r.sequence++
	send := r.client.callRegion
	if request.GetRenew() { // it costs no quota, and cannot wait
		send = r.client.callRegionNow
	}
	for budget := (retry{client: r.client}); ; {
		r.calls++
		cells, failure := send(ctx, r.region, rpc.Call{Method: "Scan", Buffer: buffer}, request, response)
		if failure == nil || rpc.Classify(failure) != rpc.Wait {
			return cells, failure
		}
		if err := budget.wait(ctx, failure); err != nil {
			return nil, err
		}
	}
}

// handOver waits for the reader to take a reply, and renews the lease meanwhile.
func (r *remoteScanner) handOver(ctx context.Context, reply scanReply) error {
	var renewalErr error
	for {
		var renew <-chan time.Time
		if r.id != nil && r.lease > 0 && renewalErr == nil {
			renew = time.After(r.lease / 3)
		}
		select {
		case r.replies <- reply:
			return renewalErr
		case <-renew:
			_, renewalErr = r.call(ctx, &pb2.ScanRequest{ScannerId: r.id, Renew: new(true)}, &pb.ScanResponse{}, nil)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// release closes a scanner that was left early. If that fails, its lease ends it.
func (r *remoteScanner) release(ctx context.Context) {
	if r.id == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	call := rpc.Call{Address: r.region.Server, Service: rpc.ClientService, Method: "Scan"}
	_, _ = r.client.pool.Invoke(ctx, call, &pb2.ScanRequest{ScannerId: r.id, CloseScanner: new(true)}, &pb.ScanResponse{})
}
