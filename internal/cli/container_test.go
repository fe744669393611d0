package cli

import (
	"testing"

	"github.com/hbmr/hbmr/mapreduce"
)

func TestAContainersMemoryIsDivided(t *testing.T) {
	const MiB = 1 << 20
	for _, test := range []struct{ limit, given, sort, heap int64 }{
		{limit: 600 * MiB, sort: 200 * MiB, heap: 340 * MiB},
		{limit: 600 * MiB, given: 100 * MiB, sort: 100 * MiB, heap: 440 * MiB},
		{limit: 600 * MiB, given: 2048 * MiB, sort: 2048 * MiB, heap: 150 * MiB},
		{limit: 10240 * MiB, sort: 0, heap: 8192 * MiB}, // each tool keeps its own default
		{limit: 10 * MiB, sort: 8 * MiB, heap: 10 * MiB / 4},
	} {
		settings := mapreduce.Settings{Memory: test.given}
		if heap := divideMemory(test.limit, &settings); heap != test.heap || settings.Memory != test.sort || settings.Check() != nil {
			t.Errorf("%+v: the sort gets %d and the heap %d: %v", test, settings.Memory, heap, settings.Check())
		}
	}
	var small mapreduce.Settings
	divideMemory(300*MiB, &small)
	if many, few := small.Workers(32), small.Workers(4); many != 10 || few != 4 {
		t.Errorf("in 300 MiB, 32 workers become %d, and 4 become %d", many, few)
	}
	if small.Parallel = 32; small.Workers(4) != 32 {
		t.Errorf("-p 32 gives %d workers", small.Workers(4))
	}
}
