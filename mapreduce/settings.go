package mapreduce

import (
	"cmp"
	"log/slog"
	"runtime"
	"time"

	"github.com/hbmr/hbmr/internal/extsort"
)

// DefaultMemory is a sort's budget when Settings.Memory is not set.
const DefaultMemory = 1 << 30

// Settings tunes a run. The zero value is a good default, and no setting but
// DryRun changes the result.
type Settings struct {
	// Parallel is the number of workers; 0 follows the source and the sink.
	Parallel int
	// MaxWorkers bounds the workers when Parallel is 0; 0 is no bound.
	MaxWorkers int
	// SplitSize is the size in bytes above which input is cut; 0 follows the
	// input's size.
	SplitSize int64
	// Memory is a sort's budget in bytes; 0 is DefaultMemory.
	Memory int64
	// MapOutputCodec names the compression of a sort's spills; "" is Snappy.
	MapOutputCodec string
	// WorkDir holds the spills of a sort that no journal keeps; "" is the system's
	// temporary folder.
	WorkDir string
	// Checkpoint is how often a job with a journal saves its progress, whatever that
	// costs; 0 follows the job's length.
	Checkpoint time.Duration
	// Rate bounds what moves in a second. Around a sort it holds where a cluster
	// is: see Plan.Paced and Needs.Paced.
	Rate Rate
	// DryRun plans and checks the job, and writes nothing.
	DryRun bool
	// Log takes what an operator should know at Info, and retries at Debug.
	Log *slog.Logger
	// Progress, if set, is kept current during the run.
	Progress *Progress
}

// Check refuses a budget or a codec that no sort could use.
func (s Settings) Check() error {
	sorter, err := extsort.New(s.sortOptions(1, false))
	if err != nil {
		return err
	}
	return sorter.Close()
}

func (s Settings) sortOptions(workers int, keepEqual bool) extsort.Options {
	return extsort.Options{
		Memory: cmp.Or(s.Memory, DefaultMemory), Codec: s.MapOutputCodec, Dir: s.WorkDir, Workers: workers, KeepEqual: keepEqual,
	}
}

// Logger returns Log, or a logger that discards.
func (s Settings) Logger() *slog.Logger {
	if s.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return s.Log
}

// Workers returns the number of workers, given how many would suit the job.
func (s Settings) Workers(suited int) int {
	suited = cmp.Or(suited, runtime.GOMAXPROCS(0))
	return cmp.Or(s.Parallel, min(suited, cmp.Or(s.MaxWorkers, suited)))
}

// SplitSizeFor returns the size above which a source should cut an input of
// total bytes. Several splits per worker even out their differences.
func (s Settings) SplitSizeFor(total int64, workers int) int64 {
	const splitsPerWorker, smallest, largest = 4, 4 << 20, 4 << 30
	splits := int64(splitsPerWorker * workers)
	return cmp.Or(s.SplitSize, min(max((total+splits-1)/splits, smallest), largest))
}
