package hfile

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/hbmr/hbmr/cell"
)

const (
	maxIndexLevels = 16
	// minIndexEntries keeps long keys from making an index ever deeper.
	minIndexEntries = 16
	// middleSize is that of the middle entry's place, which ends a root block.
	middleSize = 8 + 4 + 4
	// entryOverhead is what an entry takes besides its key, below the root.
	entryOverhead = 4 + 8 + 4
)

// IndexEntry locates a block.
type IndexEntry struct {
	// Key lies after every key of earlier blocks, and not after this block's
	// first. It may be a shortened key that belongs to no cell.
	Key    cell.Key
	Offset int64
	// Size is the block's size in the file.
	Size int
}

// FirstKeyOf returns a key that sorts before every cell of row, and after every
// cell of earlier rows. The row has at most [cell.MaxRowLength] bytes.
func FirstKeyOf(row []byte) cell.Key { return appendSearchKey(nil, row, nil) }

// appendSearchKey adds the first possible key of a column, with no family.
func appendSearchKey(dst, row, qualifier []byte) []byte {
	dst = append(append(dst, byte(len(row)>>8), byte(len(row))), row...)
	return append(appendInt64(append(append(dst, 0), qualifier...), cell.Latest), math.MaxUint8)
}

// separator returns a short key after left and not after right.
func separator(left, right cell.Key) cell.Key {
	row := right.Row()
	if shared := cell.SharedPrefix(left.Row(), row); shared < len(row) {
		return FirstKeyOf(row[:shared+1])
	}
	return slices.Clone(right)
}

// parseRootEntries takes count entries, whose keys stay views of the cursor's bytes.
func parseRootEntries(c *cursor, count int64) []IndexEntry {
	var entries []IndexEntry
	for ; count > 0 && !c.failed; count-- {
		entries = append(entries, parseEntry(c, c.vintBytes))
	}
	return entries
}

func parseEntry(c *cursor, key func() []byte) IndexEntry {
	e := IndexEntry{Offset: c.int64(), Size: c.int32(), Key: key()}
	if e.Offset < 0 || e.Size < headerSize || e.Size > maxBlockSize {
		c.fail()
	}
	return e
}

func appendRootEntries(dst []byte, entries []IndexEntry) []byte {
	for _, e := range entries {
		dst = appendVintBytes(appendInt32(appendInt64(dst, e.Offset), e.Size), e.Key)
	}
	return dst
}

func keysAreWhole(entries []IndexEntry) bool {
	return !slices.ContainsFunc(entries, func(e IndexEntry) bool { return e.Key.Check() != nil })
}

// indexNode is a leaf or an intermediate block. It keeps the one last loaded,
// since seeks tend to stay near each other.
type indexNode struct {
	offset  int64
	content []byte
	entries []IndexEntry
}

// load reads the node that parent points at. Leaves have the height 1.
func (n *indexNode) load(blocks *blockReader, parent IndexEntry, height int) error {
	if len(n.entries) > 0 && n.offset == parent.Offset {
		return nil
	}
	kind := intermediateBlock
	if height == 1 {
		kind = leafBlock
	}
	content, err := blocks.followContent(parent, kind)
	if err != nil {
		return err
	}
	n.offset, n.content, n.entries = parent.Offset, append(n.content[:0], content...), n.entries[:0]
	c := cursor{rest: n.content}
	positions := cursor{rest: c.bytes(4 * (c.int32() + 1))}
	for start := positions.int32(); len(positions.rest) > 0 && !c.failed; {
		end := positions.int32()
		n.entries = append(n.entries, parseEntry(&c, func() []byte { return c.bytes(end - start - 8 - 4) }))
		start = end
	}
	if c.failed || len(c.rest) > 0 || len(n.entries) == 0 || !keysAreWhole(n.entries) || !bytes.Equal(n.entries[0].Key, parent.Key) {
		n.entries = nil
		return damage(parent.Offset, "an index block is malformed")
	}
	return nil
}

func appendNode(dst []byte, entries []IndexEntry) []byte {
	dst = appendInt32(appendInt32(dst, len(entries)), 0)
	position := 0
	for _, e := range entries {
		position += 8 + 4 + len(e.Key)
		dst = appendInt32(dst, position)
	}
	for _, e := range entries {
		dst = append(appendInt32(appendInt64(dst, e.Offset), e.Size), e.Key...)
	}
	return dst
}

// indexReader walks the levels below the root.
type indexReader struct {
	blocks blockReader
	root   []IndexEntry
	// nodes holds one node of each level, the leaf first.
	nodes []indexNode
}

func (r *Reader) newIndexReader() indexReader {
	return indexReader{blocks: r.blocks, root: r.root, nodes: make([]indexNode, r.trailer.levels-1)}
}

// find returns the last data block whose index key is not after key, or else
// the first. The file must have cells.
func (x *indexReader) find(key cell.Key) (IndexEntry, error) {
	entries := x.root
	for height := len(x.nodes); ; height-- {
		after := sort.Search(len(entries), func(i int) bool { return cell.Compare(entries[i].Key, key) > 0 })
		entry := entries[max(0, after-1)]
		if height == 0 {
			return entry, nil
		}
		node := &x.nodes[height-1]
		if err := node.load(&x.blocks, entry, height); err != nil {
			return IndexEntry{}, err
		}
		entries = node.entries
	}
}

// Index yields an entry for each data block, in order, without reading those
// blocks. A key is lent until the next entry. An error ends the sequence.
func (r *Reader) Index() iter.Seq2[IndexEntry, error] {
	return func(yield func(IndexEntry, error) bool) {
		x, next := r.newIndexReader(), int64(0)
		var walk func([]IndexEntry, int) bool
		walk = func(entries []IndexEntry, height int) bool {
			for _, e := range entries {
				var err error
				if height > 0 {
					err = x.nodes[height-1].load(&x.blocks, e, height)
				} else if e.Offset < next {
					err = damage(e.Offset, "the index lists a block out of order")
				}
				switch {
				case err != nil:
					yield(IndexEntry{}, err)
					return false
				case height > 0:
					if !walk(x.nodes[height-1].entries, height-1) {
						return false
					}
				default:
					if next = e.Offset + int64(e.Size); !yield(e, nil) {
						return false
					}
				}
			}
			return true
		}
		walk(x.root, len(x.nodes))
	}
}

// indexWriter builds the index from the leaves up. It holds one leaf, and one
// entry for each leaf before it.
type indexWriter struct {
	blocks    *blockWriter
	blockSize int

	pending     []IndexEntry
	pendingSize int
	leaves      []IndexEntry
	// leafEnds counts the data blocks up to the end of each leaf.
	leafEnds   []int
	dataBlocks int
	rawBytes   int64
}

func (x *indexWriter) add(e IndexEntry) {
	x.pending = append(x.pending, e)
	x.dataBlocks++
	if x.pendingSize += entryOverhead + len(e.Key); x.pendingSize >= x.blockSize {
		x.writeLeaf()
	}
}

func (x *indexWriter) writeLeaf() {
	x.leaves = append(x.leaves, x.writeNode(leafBlock, x.pending))
	x.leafEnds = append(x.leafEnds, x.dataBlocks)
	x.pending, x.pendingSize = x.pending[:0], 0
}

func (x *indexWriter) writeNode(kind blockKind, entries []IndexEntry) IndexEntry {
	content := appendNode(nil, entries)
	x.rawBytes += int64(len(content))
	parent := x.blocks.write(kind, content)
	parent.Key = entries[0].Key
	return parent
}

// finish writes the rest of the index, the root last, and notes it in t.
func (x *indexWriter) finish(t *trailer) {
	root, middle := x.pending, []byte(nil)
	t.levels = 1
	if len(x.leaves) > 0 {
		if len(x.pending) > 0 {
			x.writeLeaf()
		}
		root, middle = x.leaves, x.middle()
		for t.levels = 2; x.fill(root) < len(root); t.levels++ {
			var parents []IndexEntry
			for len(root) > 0 {
				n := x.fill(root)
				parents, root = append(parents, x.writeNode(intermediateBlock, root[:n])), root[n:]
			}
			root = parents
		}
	}
	content := append(appendRootEntries(nil, root), middle...)
	t.rootOffset, t.rootEntries = x.blocks.write(rootBlock, content).Offset, int64(len(root))
	t.indexRawBytes = x.rawBytes + int64(len(content))
}

// fill returns how many of the entries go into one block.
func (x *indexWriter) fill(entries []IndexEntry) int {
	size := 0
	for i, e := range entries {
		if size += entryOverhead + len(e.Key); size >= x.blockSize && i+1 >= minIndexEntries {
			return i + 1
		}
	}
	return len(entries)
}

// middle returns the place of the middle data block's entry, at which HBase
// splits a region.
func (x *indexWriter) middle() []byte {
	number := (x.dataBlocks - 1) / 2
	leaf, _ := slices.BinarySearch(x.leafEnds, number+1)
	if leaf > 0 {
		number -= x.leafEnds[leaf-1]
	}
	return appendInt32(appendInt32(appendInt64(nil, x.leaves[leaf].Offset), x.leaves[leaf].Size), number)
}
