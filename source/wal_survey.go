package source

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// Span counts edits, and bounds their write times.
type Span struct {
	Edits int64 `json:"edits"`
	First int64 `json:"first_write_time,omitempty"`
	Last  int64 `json:"last_write_time,omitempty"`
}

func (s *Span) add(writeTime int64) { s.merge(Span{1, writeTime, writeTime}) }

func (s *Span) merge(other Span) {
	if s.Edits == 0 {
		*s = other
	} else if other.Edits > 0 {
		*s = Span{s.Edits + other.Edits, min(s.First, other.First), max(s.Last, other.Last)}
	}
}

// String describes the span in a message.
func (s Span) String() string {
	switch s.Edits {
	case 0:
		return "no edits"
	case 1:
		return "1 edit at " + formatTime(s.First)
	}
	return fmt.Sprintf("%d edits from %s to %s", s.Edits, formatTime(s.First), formatTime(s.Last))
}

// formatTime writes a time as the flags take it.
func formatTime(milliseconds int64) string {
	return time.UnixMilli(milliseconds).UTC().Format("2006-01-02T15:04:05.000Z")
}

// WALTable is what logs hold of one table.
type WALTable struct {
	Name schema.TableName
	// Target is nil if the table is not to be replayed.
	Target *schema.TableName
	// Held is all of its edits, and Chosen those to replay.
	Held, Chosen Span
	// LoadedFiles counts the files of bulk loads that are replayed with them.
	LoadedFiles int64

	// These describe the chosen cells.
	families              []string
	markers, labels, acls bool
}

func (t *WALTable) merge(other *WALTable) {
	t.Held.merge(other.Held)
	t.Chosen.merge(other.Chosen)
	t.LoadedFiles += other.LoadedFiles
	t.families = slices.Compact(slices.Sorted(slices.Values(append(t.families, other.families...))))
	t.markers, t.labels, t.acls = t.markers || other.markers, t.labels || other.labels, t.acls || other.acls
}

// WALSurvey is what a reading of logs found.
type WALSurvey struct {
	window Window
	tables map[string]*WALTable
	// covered spans the entries of users' tables, and of any others that are replayed.
	covered Span
	// oldestLogs is each server's oldest log.
	oldestLogs map[string]serverLog
	// lostFiles describes the bulk-loaded files that were not found.
	lostFiles []string

	logs, emptyLogs, tornTails                     int64
	entries, cellsRead, cellsChosen, puts, deletes int64
}

func newSurvey(window Window) WALSurvey {
	return WALSurvey{window: window, tables: map[string]*WALTable{}, oldestLogs: map[string]serverLog{}}
}

func (s *WALSurvey) addMutation(kind cell.Type) {
	if kind == cell.Put {
		s.puts++
	} else {
		s.deletes++
	}
}

func (s *WALSurvey) addLog(name string, empty, torn bool) {
	s.logs++
	if empty {
		s.emptyLogs++
	}
	if torn {
		s.tornTails++
	}
	if log, found := parseLogName(name); found {
		s.addServerLog(log)
	}
}

func (s *WALSurvey) addServerLog(log serverLog) {
	if oldest, found := s.oldestLogs[log.server]; !found || log.created < oldest.created {
		s.oldestLogs[log.server] = log
	}
}

func (s *WALSurvey) merge(other *WALSurvey) {
	for name, table := range other.tables {
		if s.tables[name] == nil {
			s.tables[name] = &WALTable{Name: table.Name, Target: table.Target}
		}
		s.tables[name].merge(table)
	}
	for _, log := range other.oldestLogs {
		s.addServerLog(log)
	}
	s.covered.merge(other.covered)
	s.lostFiles = append(s.lostFiles, other.lostFiles...)
	s.logs, s.emptyLogs, s.tornTails = s.logs+other.logs, s.emptyLogs+other.emptyLogs, s.tornTails+other.tornTails
	s.entries, s.cellsRead, s.cellsChosen = s.entries+other.entries, s.cellsRead+other.cellsRead, s.cellsChosen+other.cellsChosen
	s.puts, s.deletes = s.puts+other.puts, s.deletes+other.deletes
}

// Tables returns the tables that the logs hold data of, by name.
func (s *WALSurvey) Tables() []WALTable {
	var tables []WALTable
	for _, name := range slices.Sorted(maps.Keys(s.tables)) {
		if table := s.tables[name]; table.Held.Edits > 0 || table.LoadedFiles > 0 {
			tables = append(tables, *table)
		}
	}
	return tables
}

// Traits describes the cells chosen for a target, and says whether any has visibility labels.
func (s *WALSurvey) Traits(target schema.TableName) (_ mapreduce.Traits, labels bool) {
	var all WALTable
	for _, table := range s.tables {
		if table.Target != nil && *table.Target == target {
			all.merge(table)
		}
	}
	return mapreduce.Traits{Order: mapreduce.Sorted, Markers: all.markers, ACLs: all.acls, Families: append([]string{}, all.families...)}, all.labels
}

// Counters returns Java's counters, and ours.
func (s *WALSurvey) Counters() mapreduce.Counters {
	const java = "org.apache.hadoop.hbase.mapreduce.WALPlayer$Counter"
	counters := mapreduce.Counters{}
	for name, n := range map[string]int64{
		"WALEDITS": s.entries, "CELLS_READ": s.cellsRead, "CELLS_WRITTEN": s.cellsChosen, "PUTS": s.puts, "DELETES": s.deletes,
	} {
		counters.Add(java, name, n)
	}
	for name, n := range map[string]int64{"LOGS_READ": s.logs, "EMPTY_LOGS": s.emptyLogs, "TORN_TAILS": s.tornTails} {
		counters.Add(mapreduce.Group, name, n)
	}
	for _, table := range s.tables {
		counters.Add(mapreduce.Group, "EDITS_CHOSEN", table.Chosen.Edits)
		counters.Add(mapreduce.Group, "BULK_LOADED_FILES", table.LoadedFiles)
	}
	return counters
}

// Check fails if the logs are known to lack something of the window, and warns
// where they may.
func (s *WALSurvey) Check(allowed loss.Allowed, log *slog.Logger) error {
	var refusals []string
	for _, lack := range []struct {
		kind        loss.Kind
		description string
	}{{loss.Gap, s.gap()}, {loss.BulkLoads, s.lostLoads()}} {
		if lack.description == "" {
			continue
		}
		if err := allowed.Check(lack.kind, lack.description); err != nil {
			refusals = append(refusals, err.Error())
		} else {
			log.Warn(lack.description)
		}
	}
	if len(refusals) > 0 {
		return errors.New(strings.Join(refusals, "; also, "))
	}
	for _, doubt := range s.doubts() {
		log.Warn(doubt)
	}
	return nil
}

// gap describes the part of the window that lies before all logs, if any.
func (s *WALSurvey) gap() string {
	switch start := s.window.Start; {
	case start == 0:
	case s.begin() == cell.Latest:
		return fmt.Sprintf("no log covers the window from %s on: give the logs of that time", formatTime(start))
	case start < s.begin():
		return fmt.Sprintf("the window starts at %s and the oldest log at %s, so edits between them would be missed: give older logs too, such as those in %s",
			formatTime(start), formatTime(s.begin()), archiveFolder)
	}
	return ""
}

// lostLoads describes the bulk-loaded files that were not found, if any.
func (s *WALSurvey) lostLoads() string {
	if len(s.lostFiles) == 0 {
		return ""
	}
	return fmt.Sprintf("%s is gone (%d such files in all), so its cells would be missed: set hbase.rootdir to a root that has it, or repeat the load",
		slices.Min(s.lostFiles), len(s.lostFiles))
}

// begin returns the time from which there are logs, or cell.Latest.
func (s *WALSurvey) begin() int64 {
	begin := int64(cell.Latest)
	if s.covered.Edits > 0 {
		begin = s.covered.First
	}
	for _, oldest := range s.oldestLogs {
		begin = min(begin, oldest.created)
	}
	return begin
}

// doubts names the spans without logs that idle servers would explain too.
func (s *WALSurvey) doubts() (doubts []string) {
	// A server begins its first log when it gets its first region.
	const startupTime = 5 * time.Minute
	for _, server := range slices.Sorted(maps.Keys(s.oldestLogs)) {
		oldest, expected := s.oldestLogs[server], max(s.window.Start, s.begin())
		if oldest.started >= s.window.Start {
			expected = max(expected, oldest.started+startupTime.Milliseconds())
		}
		if s.window.Start > 0 && expected < oldest.created {
			doubts = append(doubts, fmt.Sprintf("the logs of %s start at %s, inside the window: older ones are missing, unless it had no regions until then",
				server, formatTime(oldest.created)))
		}
	}
	if s.window.End != cell.Latest && s.covered.Edits > 0 && s.covered.Last < s.window.End {
		doubts = append(doubts, fmt.Sprintf("the logs end at %s, before the window does: newer ones are missing, unless nothing was written since", formatTime(s.covered.Last)))
	}
	return doubts
}
