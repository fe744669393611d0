package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
)

func (c *walPlayerCommand) input(ctx context.Context, a *app, args []string) (from source.WALOptions, err error) {
	if from.Window, err = c.window(a); err != nil {
		return from, err
	}
	c.cells.Time = cell.TimeRange{} // the times are not the cells'
	if from.Selection, err = c.cells.selection(); err != nil {
		return from, err
	}
	lists := []string{a.config.Get(walTablesKey, ""), a.config.Get(walMappingsKey, "")}
	if len(args) > 1 {
		lists[1] = ""
		if copy(lists, args[1:]); len(commaList(lists[0])) == 0 {
			return from, usagef("the list of tables is empty; leave it out to replay every table")
		}
	}
	if from.Tables, err = tableMappings(commaList(lists[0]), commaList(lists[1])); err != nil {
		return from, err
	}
	from.IgnoreMissing = a.config.Bool(walMissingKey, false)
	// A root that we cannot reach only matters to a bulk load, which then names itself.
	if url := a.config.Get(rootDirKey, ""); url != "" {
		if root, err := a.files.Resolve(url); err == nil {
			from.Root = &root
		}
	}
	texts, err := logPaths(ctx, a, args[0])
	if err != nil {
		return from, err
	}
	from.Paths, err = a.resolveAll(texts)
	return from, err
}

func (c *walPlayerCommand) window(a *app) (source.Window, error) {
	window := source.Window{End: cell.Latest}
	for _, end := range []struct {
		flag, key string
		given     int64
		target    *int64
	}{
		{"starttime", walStartKey, c.cells.Time.Start, &window.Start},
		{"endtime", walEndKey, c.cells.Time.End, &window.End},
	} {
		if c.flags.Changed(end.flag) {
			*end.target = end.given
		} else if text := a.config.Get(end.key, ""); text != "" {
			milliseconds, err := parseWALTime(text, time.Local)
			if err != nil {
				return window, usagef("%s: %w, or use --%s", end.key, err, end.flag)
			}
			*end.target = max(milliseconds, 0)
		}
	}
	if window.End < window.Start {
		return window, usagef("the end time %d comes before the start time %d", window.End, window.Start)
	}
	return window, nil
}

// parseWALTime reads a time as Java's WALPlayer does. What follows the dot is
// a number of milliseconds, so ".5" is 5 of them.
func parseWALTime(text string, zone *time.Location) (int64, error) {
	if milliseconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return milliseconds, nil
	}
	clock, digits, _ := strings.Cut(text, ".")
	second, err := time.ParseInLocation("2006-01-02T15:04:05", clock, zone)
	milliseconds, digitsErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || digitsErr != nil || len(digits) > 3 {
		return 0, fmt.Errorf("%q is not a time: write epoch milliseconds or a local time such as 2026-03-01T12:00:00.000", text)
	}
	return second.UnixMilli() + int64(milliseconds), nil
}

func tableMappings(tables, targets []string) (map[schema.TableName]schema.TableName, error) {
	if len(targets) == 0 {
		targets = tables
	}
	if len(targets) != len(tables) {
		return nil, usagef("there are %d tables and %d mappings; give one mapping for each table", len(tables), len(targets))
	}
	if len(tables) == 0 {
		return nil, nil
	}
	mappings := map[schema.TableName]schema.TableName{}
	for i := range tables {
		from, err := tableArgument(tables[i])
		if err != nil {
			return nil, err
		}
		to, err := tableArgument(targets[i])
		if err != nil {
			return nil, err
		}
		if earlier, found := mappings[from]; found && earlier != to {
			return nil, usagef("%s is mapped twice, to %s and to %s", from, earlier, to)
		}
		mappings[from] = to
	}
	return mappings, nil
}

// logPath matches one path of a comma list. The commas in a pattern's braces
// and in a server's name, HOST,PORT,START, belong to the path.
var logPath = regexp.MustCompile(`(?:\{[^}]*\}|,(?:\d{1,5}|\*),(?:\d{13}|\d*\*)|[^,])+`)

// logPaths divides the PATHS argument.
func logPaths(ctx context.Context, a *app, list string) ([]string, error) {
	if pattern := a.untrimmed(walSeparatorKey); pattern != "," && pattern != "" {
		separator, err := regexp.Compile(pattern)
		if err != nil {
			return nil, usagef("%s: %w", walSeparatorKey, err)
		}
		// Java takes a separator at the end.
		if paths := slices.DeleteFunc(separator.Split(list, -1), func(path string) bool { return path == "" }); len(paths) > 0 {
			return paths, nil
		}
	}
	paths := logPath.FindAllString(list, -1)
	if len(paths) == 0 {
		return nil, usagef("name the logs' files or folders")
	}
	if whole, err := a.files.Resolve(list); err == nil && len(paths) > 1 {
		if _, err := whole.Stat(ctx); err == nil {
			return []string{list}, nil
		}
	}
	return paths, nil
}
