package extsort

const (
	// MinMemory is the smallest budget.
	MinMemory       = 4 << 20
	memoryPerWorker = 2 << 20
)

// limits is a budget, divided. What lies on Go's heap is counted twice, since
// garbage may grow to match it.
type limits struct {
	workers int
	// buffer is the bytes that a worker sorts at a time, in at most entries records.
	buffer, entries int
	// record is the size at which a row's cells go on in another record. A
	// record of more than twice this holds one cell, whose value is streamed.
	record int
	// block is the unit of compression, and the least distance between marks.
	block int
	// resident bounds the runs in memory, and the blocks that read those on disk.
	resident int64
	// fanIn is the most runs on disk that one merge reads.
	fanIn int
	// index bounds the marks of one run on disk.
	index int
}

// A run in memory may have marks of this fraction of its size.
const residentIndexShare = 128

func divide(memory int64, workers int) limits {
	const (
		block     = 32 << 10
		cacheSize = 8 << 20
		maxBuffer = 1 << 30 // entries hold 32-bit offsets
		maxFanIn  = 256
	)
	workers = int(min(int64(max(workers, 1)), memory/memoryPerWorker))
	share := memory / int64(workers)
	// Buffers outgrow the cache only where there would be too many runs.
	buffer := min(max(cacheSize, memory/maxFanIn), share/8, maxBuffer)
	l := limits{workers: workers, buffer: int(buffer), entries: int(buffer / (4 * entrySize)), record: block / 4, block: block}
	l.fanIn = int(min(share/2/l.cursorCost(), maxFanIn))
	l.index = int(memory / 64 / int64(l.fanIn))
	// Each worker has a buffer and as much again for its entries, and blocks for
	// spilling. The marks of all runs take a sixteenth at most.
	l.resident = memory - memory/16 - int64(workers)*(2*buffer+2*l.cursorCost())
	return l
}

// cursorCost is the memory that reading one run on disk takes.
func (l limits) cursorCost() int64 { return 2 * int64(l.block) }

// spill is how much memory one spill frees. Every worker can be at one at once.
func (l limits) spill() int64 { return l.resident / int64(l.workers) }
