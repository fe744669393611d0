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
	Families              []string
	Markers, Labels, ACLs bool
}

func (t *WALTable) merge(other *WALTable) {
	t.Held.merge(other.Held)
	t.Chosen.merge(other.Chosen)
	t.LoadedFiles += other.LoadedFiles
	t.Families = slices.Compact(slices.Sorted(slices.Values(append(t.Families, other.Families...))))
	t.Markers, t.Labels, t.ACLs = t.Markers || other.Markers, t.Labels || other.Labels, t.ACLs || other.ACLs
}

// WALSurvey is what a reading of logs found.
type WALSurvey struct {
	window Window
	logFindings
}

// logFindings is the part of a survey that travels as a log's note.
type logFindings struct {
	ByName map[string]*WALTable
	// Covered spans the entries of users' tables, and of any others that are replayed.
	Covered Span
	// OldestLogs is each server's oldest log.
	OldestLogs map[string]serverLog
	// LostFiles describes the bulk-loaded files that were not found.
	LostFiles []string

	Logs, EmptyLogs, TornTails                     int64
	Entries, CellsRead, CellsChosen, Puts, Deletes int64
}

func newSurvey(window Window) WALSurvey {
	return WALSurvey{window, logFindings{ByName: map[string]*WALTable{}, OldestLogs: map[string]serverLog{}}}
}

func (s *WALSurvey) addMutation(kind cell.Type) {
	if kind == cell.Put {
		s.Puts++
	} else {
		s.Deletes++
	}
}

func (s *WALSurvey) addLog(name string, empty, torn bool) {
	s.Logs++
	if empty {
		s.EmptyLogs++
	}
	if torn {
		s.TornTails++
	}
	if log, found := parseLogName(name); found {
		s.addServerLog(log)
	}
}

func (s *WALSurvey) addServerLog(log serverLog) {
	if oldest, found := s.OldestLogs[log.Server]; !found || log.Created < oldest.Created {
		s.OldestLogs[log.Server] = log
	}
}

func (s *WALSurvey) merge(other *logFindings) {
	for name, table := range other.ByName {
		if s.ByName[name] == nil {
			s.ByName[name] = &WALTable{Name: table.Name, Target: table.Target}
		}
		s.ByName[name].merge(table)
	}
	for _, log := range other.OldestLogs {
		s.addServerLog(log)
	}
	s.Covered.merge(other.Covered)
	s.LostFiles = append(s.LostFiles, other.LostFiles...)
	s.Logs, s.EmptyLogs, s.TornTails = s.Logs+other.Logs, s.EmptyLogs+other.EmptyLogs, s.TornTails+other.TornTails
	s.Entries, s.CellsRead, s.CellsChosen = s.Entries+other.Entries, s.CellsRead+other.CellsRead, s.CellsChosen+other.CellsChosen
	s.Puts, s.Deletes = s.Puts+other.Puts, s.Deletes+other.Deletes
}

// Tables returns the tables that the logs hold data of, by name.
func (s *WALSurvey) Tables() []WALTable {
	var tables []WALTable
	for _, name := range slices.Sorted(maps.Keys(s.ByName)) {
		if table := s.ByName[name]; table.Held.Edits > 0 || table.LoadedFiles > 0 {
			tables = append(tables, *table)
		}
	}
	return tables
}

// Traits describes the cells chosen for a target, and says whether any has visibility labels.
func (s *WALSurvey) Traits(target schema.TableName) (_ mapreduce.Traits, labels bool) {
	var all WALTable
	for _, table := range s.ByName {
		if table.Target != nil && *table.Target == target {
			all.merge(table)
		}
	}
	return mapreduce.Traits{Order: mapreduce.Sorted, Markers: all.Markers, ACLs: all.ACLs, Families: append([]string{}, all.Families...)}, all.Labels
}

// Counters returns Java's counters, and ours.
func (s *WALSurvey) Counters() mapreduce.Counters {
	const java = "org.apache.hadoop.hbase.mapreduce.WALPlayer$Counter"
	counters := mapreduce.Counters{}
	for name, n := range map[string]int64{
		"WALEDITS": s.Entries, "CELLS_READ": s.CellsRead, "CELLS_WRITTEN": s.CellsChosen, "PUTS": s.Puts, "DELETES": s.Deletes,
	} {
		counters.Add(java, name, n)
	}
	for name, n := range map[string]int64{"LOGS_READ": s.Logs, "EMPTY_LOGS": s.EmptyLogs, "TORN_TAILS": s.TornTails} {
		counters.Add(mapreduce.Group, name, n)
	}
	for _, table := range s.ByName {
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
	if len(s.LostFiles) == 0 {
		return ""
	}
	return fmt.Sprintf("%s is gone (%d such files in all), so its cells would be missed: set hbase.rootdir to a root that has it, or repeat the load",
		slices.Min(s.LostFiles), len(s.LostFiles))
}

// begin returns the time from which there are logs, or cell.Latest.
func (s *WALSurvey) begin() int64 {
	begin := int64(cell.Latest)
	if s.Covered.Edits > 0 {
		begin = s.Covered.First
	}
	for _, oldest := range s.OldestLogs {
		begin = min(begin, oldest.Created)
	}
	return begin
}

// doubts names the spans without logs that idle servers would explain too.
func (s *WALSurvey) doubts() (doubts []string) {
	// A server begins its first log when it gets its first region.
	const startupTime = 5 * time.Minute
	for _, server := range slices.Sorted(maps.Keys(s.OldestLogs)) {
		oldest, expected := s.OldestLogs[server], max(s.window.Start, s.begin())
		if oldest.Started >= s.window.Start {
			expected = max(expected, oldest.Started+startupTime.Milliseconds())
		}
		if s.window.Start > 0 && expected < oldest.Created {
			doubts = append(doubts, fmt.Sprintf("the logs of %s start at %s, inside the window: older ones are missing, unless it had no regions until then",
				server, formatTime(oldest.Created)))
		}
	}
	if s.window.End != cell.Latest && s.Covered.Edits > 0 && s.Covered.Last < s.window.End {
		doubts = append(doubts, fmt.Sprintf("the logs end at %s, before the window does: newer ones are missing, unless nothing was written since", formatTime(s.Covered.Last)))
	}
	return doubts
}
