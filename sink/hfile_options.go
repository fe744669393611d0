package sink

import (
	"fmt"
	"slices"
	"time"

	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/schema"
)

// The keys of Java's HFileOutputFormat2, and of the cluster.
const (
	compressionKey    = "hbase.mapreduce.hfileoutputformat.compression"
	encodingKey       = "hbase.mapreduce.hfileoutputformat.datablock.encoding"
	noCompactionKey   = "hbase.mapreduce.hfileoutputformat.compaction.exclude"
	maxFileSizeKey    = "hbase.hregion.max.filesize"
	indexBlockSizeKey = "hfile.index.block.max.size"
	zstdCodecKey      = "hbase.io.compress.zstd.codec"
)

// ReplicatesKey is the property that says whether a cluster replicates bulk loads.
const ReplicatesKey = "hbase.replication.bulkload.enabled"

const defaultMaxFileSize = 10 << 30

// HFileKeys returns the configuration keys that shape HFile output.
func HFileKeys() []string {
	return []string{compressionKey, encodingKey, noCompactionKey, maxFileSizeKey, indexBlockSizeKey, zstdCodecKey, ReplicatesKey}
}

// hfileOptions returns the format of a family's files.
func (t *target) hfileOptions(name string, now time.Time) (hfile.Options, error) {
	family, found := t.schema.Family(name)
	if !found {
		return hfile.Options{}, t.lacks(name)
	}
	config := t.Client.Config()
	// checkEncryption has ruled on writing in the clear.
	family.Attributes = slices.DeleteFunc(slices.Clone(family.Attributes), func(s schema.Setting) bool { return s.Key == "ENCRYPTION" })
	for attribute, key := range map[string]string{"COMPRESSION": compressionKey, "DATA_BLOCK_ENCODING": encodingKey} {
		if value := config.Get(key, ""); value != "" {
			family.Attributes = family.Attributes.With(attribute, value)
		}
	}
	options, err := hfile.OptionsFor(family)
	if err != nil {
		return options, fmt.Errorf("%w; -D%s and -D%s override a family's settings", err, compressionKey, encodingKey)
	}
	indexBlockSize, err := config.Int(indexBlockSizeKey, 0)
	options.IndexBlockSize, options.ZstdCodec = int(indexBlockSize), config.Get(zstdCodecKey, "")
	options.BulkLoadTime, options.BulkLoadTask = now, "hbmr"
	options.ExcludeFromMinorCompaction = config.Bool(noCompactionKey, false)
	return options, err
}

// maxFileSize returns the size at which a file ends: the lesser of the
// table's and the configuration's.
func (t *target) maxFileSize() (int64, error) {
	configured, err := t.Client.Config().Int(maxFileSizeKey, 0)
	sizes := slices.DeleteFunc([]int64{configured, t.schema.Attributes.Int("MAX_FILESIZE", 0)}, func(size int64) bool { return size <= 0 })
	if len(sizes) == 0 {
		return defaultMaxFileSize, err
	}
	return slices.Min(sizes), err
}

// receivingFamilies returns the families that the input can reach.
func (t *target) receivingFamilies() []schema.Family {
	return slices.DeleteFunc(slices.Clone(t.schema.Families), func(f schema.Family) bool {
		return t.input.Families != nil && !slices.Contains(t.input.Families, f.Name)
	})
}
