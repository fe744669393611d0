package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/mapreduce"
)

// The counters of calls that servers turned away, in [mapreduce.Group].
const (
	quotaReplies    = "QUOTA_REPLIES"
	overloadReplies = "OVERLOAD_REPLIES"
)

// worthAdvice is the time below which a job's parts say little.
const worthAdvice = 2 * time.Second

// timing says where a job's time went, in seconds on the clock.
type timing struct {
	Source     float64 `json:"source"`
	Sort       float64 `json:"sort"`
	Sink       float64 `json:"sink"`
	Throttling float64 `json:"throttling"`
	// Other was spent outside the engine, mostly on connecting and on snapshots.
	Other  float64 `json:"other"`
	Advice string  `json:"advice,omitempty"`
}

type timePart struct {
	name    string
	seconds float64
}

func (t *timing) parts() []timePart {
	if t == nil {
		return nil
	}
	return []timePart{{"source", t.Source}, {"sort", t.Sort}, {"sink", t.Sink}, {"throttling", t.Throttling}, {"other", t.Other}}
}

// String returns the lines for stderr.
func (t *timing) String() string {
	if t == nil {
		return ""
	}
	var parts []string
	for _, part := range t.parts() {
		parts = append(parts, fmt.Sprintf("%s %.1fs", part.name, part.seconds))
	}
	text := "hbmr: time: " + strings.Join(parts, ", ") + "\n"
	if t.Advice != "" {
		text += "hbmr: " + t.Advice + "\n"
	}
	return text
}

// account adds to the summary how much the servers pushed back, and where the time went.
func (a *app) account(flags *pflag.FlagSet) {
	var pushback hbase.Pushback
	for _, client := range a.clients {
		more := client.Pushback()
		pushback = hbase.Pushback{Quota: pushback.Quota + more.Quota, Overload: pushback.Overload + more.Overload, Paused: max(pushback.Paused, more.Paused)}
	}
	if pushback.Quota+pushback.Overload > 0 {
		if a.summary.Counters == nil {
			a.summary.Counters = mapreduce.Counters{}
		}
		a.summary.Counters.Add(mapreduce.Group, quotaReplies, pushback.Quota)
		a.summary.Counters.Add(mapreduce.Group, overloadReplies, pushback.Overload)
	}
	if a.times.Total() > 0 && !a.summary.DryRun {
		a.summary.Time = newTiming(a.times, pushback, a.summary.Counters, flags)
		a.summary.Time.Other = max(time.Since(a.began)-a.times.Total(), 0).Round(time.Millisecond).Seconds()
	}
}

func newTiming(times mapreduce.Times, pushback hbase.Pushback, counters mapreduce.Counters, flags *pflag.FlagSet) *timing {
	// To the engine, a server's pauses look like a slow source or sink.
	paused := min(pushback.Paused, times.Source+times.Sink)
	left := 1 - float64(paused)/float64(max(times.Source+times.Sink, 1))
	seconds := func(d time.Duration, share float64) float64 {
		return time.Duration(float64(d) * share).Round(time.Millisecond).Seconds()
	}
	t := &timing{
		Source: seconds(times.Source, left), Sort: seconds(times.Sort, 1), Sink: seconds(times.Sink, left),
		Throttling: seconds(times.Throttle+paused, 1),
	}
	if times.Total() < worthAdvice {
		return t
	}
	// open reports whether the command has a flag that none of these was given for.
	open := func(names ...string) bool {
		return flags.Lookup(names[0]) != nil && !slices.ContainsFunc(names, flags.Changed)
	}
	longest := slices.MaxFunc(t.parts(), func(a, b timePart) int { return cmp.Compare(a.seconds, b.seconds) }).name
	switch {
	case longest == "throttling" && times.Throttle >= paused:
		t.Advice = "--rate set the pace; raise it to finish sooner"
	case longest == "throttling" && pushback.Quota >= pushback.Overload:
		t.Advice = "a quota set the pace; only a higher one would help"
	case longest == "throttling":
		t.Advice = "the servers were overloaded; --rate or a lower --parallel would spare them"
	case longest == "sort" && counters.Get(mapreduce.Group, mapreduce.Spills) > 0:
		t.Advice = "the sort took longest, and spilled; more --memory or a faster --work-dir would help"
	case longest == "source" && open("direct", "snapshot", "rootdir"):
		t.Advice = "reading through the region servers took longest; --direct goes around them, and --rpc-compression helps on a slow link"
	case longest == "sink" && open("bulkload", "hfile-output"):
		t.Advice = "writing through the region servers took longest; --bulkload goes around them, and --rpc-compression helps on a slow link"
	case longest == "sort":
		t.Advice = "the sort took longest; more processors would help"
	default:
		t.Advice = "the " + longest + " took longest; more processors would help or, if they were idle, a higher --parallel"
	}
	return t
}
