package cli

import (
	"cmp"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/hbmr/hbmr/mapreduce"
)

// memoryLimit returns the memory that this process's cgroup allows, or 0.
func memoryLimit() int64 {
	limit, err := memlimit.FromCgroup()
	if err != nil { // no cgroup, no limit, or none that we may read
		return 0
	}
	return int64(min(limit, 1<<62))
}

// newBallast returns memory that is never touched, and that spaces out collections
// while it is kept. A job's heap is small, and the HDFS library allocates every packet.
func newBallast() []byte {
	const size, share = 24 << 20, 32
	return make([]byte, min(size, cmp.Or(memoryLimit()/share, size), debug.SetMemoryLimit(-1)/share))
}

// fitContainer has the defaults follow a container's memory limit. The runtime
// follows its processor limit by itself.
func fitContainer(settings *mapreduce.Settings) {
	limit := memoryLimit()
	if limit == 0 {
		return
	}
	if heap := divideMemory(limit, settings); os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(heap)
	}
}

// divideMemory gives a sort a third of limit at most, and returns what is left
// for Go's heap, which does not hold a sort's cells.
func divideMemory(limit int64, settings *mapreduce.Settings) (heap int64) {
	const (
		leastSort = 8 << 20
		// A worker holds two scan replies and the calls that it writes.
		perWorker = 16 << 20
	)
	if settings.Memory == 0 && limit/3 < mapreduce.DefaultMemory {
		settings.Memory = max(limit/3, leastSort)
	}
	heap = max(limit-limit/10-cmp.Or(settings.Memory, mapreduce.DefaultMemory), limit/4)
	settings.MaxWorkers = int(min(max(heap/perWorker, 1), maxParallel))
	return heap
}
