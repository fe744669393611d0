// Package hfile reads and writes HFiles, the sorted and immutable files in which
// HBase stores one column family's cells. It reads versions 2 and 3 and writes
// version 3.
//
// [Open] returns a [Reader], which describes a file, scans it, consults its Bloom
// filter and checks it. [NewWriter] returns a [Writer], whose files HBase can
// bulk load. Neither knows a cluster or a file system.
//
// Errors fall into four kinds: [ErrNotHFile]; a [DamageError], with its offset;
// [errors.ErrUnsupported], for a sound file that uses something we cannot read,
// such as encryption; and whatever the underlying reader or writer returned.
//
// # The format
//
// Integers are big-endian. A uvarint is protobuf's variable-length integer and a
// vint is Hadoop's. A key and a cell are as in package cell. A file is a series
// of blocks, each named by a magic, and then a trailer:
//
//	DATABLK* or DATABLKE  cells, plain or encoded, and between these blocks:
//	  IDXLEAF2              the lowest level of an index that has several
//	  BLMFBLK2              a chunk of a Bloom filter: a bare bit array
//	METABLKc              application data, which HBase does not use
//	IDXINTE2              the middle levels of the index
//	IDXROOT2              the root of the index; from here on, all is read on open
//	IDXROOT2              the index of the meta blocks, even if empty
//	FILEINF2              "PBUF", uvarint size, protobuf pairs of names and values
//	BLMFMET2, DFBLMET2    the Bloom filters of all cells and of family markers
//	TRABLK"$              uvarint size, a protobuf of offsets and counts, zeros, the
//	                      minor version, a 3-byte major: 4096 bytes (212 in version 2)
//
// Every block has the same frame. The file's codec compresses the content of
// blocks of all kinds, and the checksums cover the header and the stored content.
//
//	magic, int32 size after the header, int32 size of the raw content,
//	int64 offset of the previous block of this kind, int8 checksum type,
//	int32 bytes per checksum, int32 size without checksums,
//	content, int32 checksum...
//
// An index entry points at a whole block. Its key lies after all keys of earlier
// blocks and not after the block's first, and need not belong to a cell.
//
//	root:   (int64 offset, int32 size, vint key length, key)..., and with several
//	        levels the middle entry's place: int64 offset, int32 size, int32 number
//	others: int32 n, n+1 int32 entry positions, (int64 offset, int32 size, key)...
//	Bloom:  int32 3, int64 bytes, int32 probes, int32 hash type, int64 keys,
//	        int64 capacity, int32 chunks, vint length, comparator, root entries
//
// A plain data block is a series of cells. The file info says whether each has
// tags (an int16 length first) and then a vint sequence id. An encoded block
// starts with an int16 that names the encoding:
//
//	7 ROW_INDEX_V1  plain cells, int32 rows, int32 row position..., int32 size of the cells
//	2 PREFIX        int32 plain size, (key suffix length, value length, shared length, suffix, value)...
//	3 DIFF          int32 plain size, int8 family length, family, delta...
//	4 FAST_DIFF     int32 plain size, (0, key length, value length, 0, key, value), delta...
//
//	delta: flags, [key length], [value length], shared length, rest of the row,
//	       rest of the qualifier, part of the timestamp, [type], [value]
//
// In the last three, lengths are uvarints, the shared length counts the bytes that
// a key has in common with the one before, and flags say which fields repeat. Tags
// and the sequence id follow each cell as in a plain block, but the tags' length
// is a uvarint and each tag may be coded through a dictionary of 127 slots.
package hfile
