package hashtable

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/internal/hashfolder"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// piecesName holds each split's hashes, until Commit joins them into hash files.
const piecesName = "_pieces"

// output is the sink that hashes.
type output struct {
	folder   sink.Folder
	manifest hashfolder.Manifest
	// partitions are the first rows of the hash files after the first.
	partitions [][]byte
}

// piece is a split's receipt.
type piece struct {
	Name    string `json:"name"`
	Batches int64  `json:"batches"`
}

func (o *output) Check(ctx context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	m := &o.manifest
	if m.Table.System() {
		return mapreduce.Needs{}, fmt.Errorf("%s belongs to HBase, and cannot be synchronized; name a table of your own", m.Table)
	}
	regions := m.Rows.Cut(traits.SplitPoints)
	if m.Files == 0 {
		m.Files = len(regions) / 100
	}
	m.Files, m.Ours.ClusterID, o.partitions = min(max(m.Files, 1), len(regions)), traits.ClusterID, nil
	for i := 1; i < m.Files; i++ {
		o.partitions = append(o.partitions, regions[len(regions)*i/m.Files].Start)
	}
	return mapreduce.Needs{}, o.folder.Check(ctx)
}

func (o *output) Prepare(ctx context.Context, _ mapreduce.Traits) error {
	o.folder.Owns = func(name string) bool {
		return name == hashfolder.ManifestName || name == hashfolder.PartitionsName || strings.HasPrefix(name, hashfolder.HashesName+"/")
	}
	return o.folder.Prepare(ctx)
}

func (o *output) Discard(ctx context.Context) error { return o.folder.Discard(ctx) }

func (o *output) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	name := piecesName + "/" + task.Name()
	file, err := o.folder.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return &pieceWriter{
		batcher: newBatcher(file, task.Split.Keys.Start, o.manifest.BatchSize, o.manifest.Ours.IgnoreTimestamps),
		name:    name, file: file, counters: task.Counters,
	}, nil
}

// Commit writes the manifest after all that it describes, and only then removes the pieces.
func (o *output) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	_, err := o.folder.Path.Join(hashfolder.ManifestName).Stat(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		err = o.assemble(ctx, receipts)
	}
	if err != nil {
		return err
	}
	if err := o.folder.Path.Join(piecesName).RemoveAll(ctx); err != nil {
		return err
	}
	return o.folder.Commit(ctx)
}

func (o *output) assemble(ctx context.Context, receipts []mapreduce.Receipt) error {
	receipts = slices.SortedFunc(slices.Values(receipts), func(a, b mapreduce.Receipt) int {
		return bytes.Compare(a.Split.Keys.Start, b.Split.Keys.Start)
	})
	o.manifest.Ours.DataSizes = make([]int64, o.manifest.Files)
	group, joining := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for file, rows := range o.manifest.Rows.Cut(o.partitions) {
		n := 0
		for n < len(receipts) && rows.StopsAfter(receipts[n].Split.Keys.Start) {
			n++
		}
		own := receipts[:n]
		receipts = receipts[n:]
		group.Go(func() error { return o.join(joining, file, own) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	err := o.write(ctx, hashfolder.PartitionsName, func(file io.Writer) error { return hashfolder.WritePartitions(file, o.partitions) })
	if err != nil {
		return err
	}
	return o.write(ctx, hashfolder.ManifestName, o.manifest.Encode)
}

// join writes a hash file from the pieces of its splits.
func (o *output) join(ctx context.Context, file int, receipts []mapreduce.Receipt) error {
	return o.write(ctx, hashfolder.IndexName(file), func(index io.Writer) error {
		return o.write(ctx, hashfolder.DataName(file), func(data io.Writer) error {
			hashes := hashfolder.NewWriter(data, index)
			for _, receipt := range receipts {
				if err := o.copyPiece(ctx, hashes, receipt); err != nil {
					return err
				}
			}
			o.manifest.Ours.DataSizes[file] = hashes.DataSize()
			return hashes.Close()
		})
	})
}

func (o *output) copyPiece(ctx context.Context, to *hashfolder.Writer, receipt mapreduce.Receipt) error {
	p, err := mapreduce.DecodeOutput[piece](receipt)
	if err != nil {
		return err
	}
	file, copied := o.folder.Path.Join(p.Name), int64(0)
	err = hashfolder.ReadData(ctx, file, 0, func(row []byte, digest hashfolder.Digest) (bool, error) {
		copied++
		return true, to.Add(row, digest)
	})
	if err == nil && copied != p.Batches {
		return fmt.Errorf("%s holds %d hashes, not the %d that were written; run again", file, copied, p.Batches)
	}
	return err
}

func (o *output) write(ctx context.Context, name string, fill func(io.Writer) error) error {
	file, err := o.folder.Create(ctx, name)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := fill(file); err != nil {
		return err
	}
	return file.Commit()
}

type pieceWriter struct {
	*batcher
	name     string
	file     *storage.Writer
	counters mapreduce.Counters
}

func (w *pieceWriter) Finish() (json.RawMessage, error) {
	if err := w.Close(); err != nil {
		return nil, err
	}
	if err := w.file.Commit(); err != nil {
		return nil, err
	}
	w.counters.Add(mapreduce.Group, "HASHES_WRITTEN", w.batches)
	return json.Marshal(piece{Name: w.name, Batches: w.batches})
}

func (w *pieceWriter) Abort() { w.file.Abort() }
