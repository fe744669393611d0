package storage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hbmr/hbmr/internal/wait"
)

// hdfsPieceSize is a whole number of the library's packets. The library waits
// for the DataNodes after five packets, so it runs beside the caller.
const hdfsPieceSize = 512 << 10

// hdfsDraft writes under a hidden name that follows from the final one.
// Creating a file is exclusive, so that name is also a lock: no two writers
// can both find the final name free and then rename.
type hdfsDraft struct {
	writeBehind
	ctx             context.Context
	store           *hdfsStore
	client          *hdfsClient
	file            *hdfs.FileWriter
	temporary, name string
	size, blockSize int64
}

func (s *hdfsStore) create(ctx context.Context, name string, perm fs.FileMode) (created draft, err error) {
	err = s.borrowing(ctx, func(client *hdfsClient) (err error) {
		created, err = s.createOn(ctx, client, name, perm)
		return err
	})
	return created, err
}

func (s *hdfsStore) createOn(ctx context.Context, client *hdfsClient, name string, perm fs.FileMode) (draft, error) {
	hash := sha256.Sum256([]byte(path.Base(name)))
	d := &hdfsDraft{
		ctx: ctx, store: s, client: client, name: name,
		temporary: path.Join(path.Dir(name), fmt.Sprintf(".hbmr-%x.tmp", hash[:12])),
		blockSize: cmp.Or(s.settings.blockSize, client.defaults.BlockSize),
	}
	d.writeBehind = writeBehind{memory: 2 * hdfsPieceSize, pieceSize: func(int) int { return hdfsPieceSize }, send: d.send}
	if err := client.do(ctx, func() error { return client.checkFree(name) }); err != nil {
		s.release(client)
		return nil, err
	}
	later, cancel := lingering(ctx)
	defer cancel()
	err := client.do(later, func() error { return d.start(perm) })
	switch {
	case err == nil:
		return d, nil
	case d.file != nil:
		_ = d.abort()
	default:
		if s.release(client); isNetworkError(err) { // the file may have been made, and would lock out the next try
			_ = s.remove(later, d.temporary)
		}
	}
	return nil, err
}

func (d *hdfsDraft) start(perm fs.FileMode) (err error) {
	settings := d.store.settings
	replication := cmp.Or(int(settings.replication), d.client.defaults.Replication)
	create := func() error {
		d.file, err = d.client.CreateFile(d.temporary, replication, d.blockSize, hdfsMode(perm&^settings.umask))
		return err
	}
	if errors.Is(create(), fs.ErrNotExist) {
		if err = d.client.MkdirAll(path.Dir(d.name), 0o777&^settings.umask); err == nil {
			err = create()
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w: another run is writing it; if that run was killed, remove %s", fs.ErrExist, Path{d.store, d.temporary})
	}
	return err
}

func (d *hdfsDraft) send(_ int, piece []byte) error {
	return d.client.do(d.ctx, func() error {
		n, err := d.file.Write(piece)
		d.size += int64(n)
		return err
	})
}

func (d *hdfsDraft) commit() error {
	if err := d.flush(); err != nil {
		return err
	}
	if err := d.client.do(d.ctx, d.complete); err != nil {
		return err
	}
	// Once the rename is sent, the temporary name may be another writer's.
	later, cancel := lingering(d.ctx)
	defer cancel()
	move := &hdfsMove{from: d.temporary, to: d.name}
	err := d.client.do(later, func() error { return move.try(d.client) })
	if isNetworkError(err) {
		err = d.store.with(later, move.try)
	}
	if err != nil {
		return err
	}
	d.store.release(d.client)
	return nil
}

// complete closes the file. The NameNode agrees once the DataNodes have
// reported its blocks, which is most often a matter of a millisecond.
func (d *hdfsDraft) complete() error {
	const recoverAfter = 2 * time.Second
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		if err := d.file.Close(); !hdfs.IsErrReplicating(err) {
			return err
		}
		// The library names the last block only in its first call, and the
		// NameNode ignores that call if the block before is still unreported.
		if d.size > d.blockSize && time.Since(began) > recoverAfter {
			return d.recoverLease(began)
		}
		if err := d.pause(began, pause); err != nil {
			return err
		}
	}
}

// recoverLease has the NameNode close the file by asking the DataNodes.
func (d *hdfsDraft) recoverLease(began time.Time) error {
	// Each call starts the recovery anew, so the next must wait for a heartbeat.
	const heartbeat = 4 * time.Second
	for {
		closed, err := d.client.RecoverLease(d.temporary)
		if err != nil {
			return err
		}
		if closed {
			break
		}
		if err := d.pause(began, heartbeat); err != nil {
			return err
		}
	}
	info, err := d.client.Stat(d.temporary)
	if err == nil && info.Size() != d.size {
		return networkError("close", fmt.Errorf("HDFS kept %d of %d bytes", info.Size(), d.size))
	}
	return err
}

func (d *hdfsDraft) pause(began time.Time, duration time.Duration) error {
	if time.Since(began) > stallTimeout {
		return networkError("close", errors.New("the DataNodes did not report the file's blocks"))
	}
	return wait.Sleep(d.ctx, duration)
}

func (d *hdfsDraft) abort() error {
	d.client.cut()
	_ = d.wait()
	_ = d.file.Abandon() // ends the library's goroutines; its call cannot get through
	d.store.release(d.client)
	later, cancel := lingering(d.ctx)
	defer cancel()
	return d.store.remove(later, d.temporary)
}
