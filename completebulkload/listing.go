package completebulkload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// listing gathers the files of a folder, and refuses what has no place in it.
type listing struct {
	files  []sink.HFile
	hidden int
}

func isHidden(entry storage.Info) bool {
	return strings.HasPrefix(entry.Path.Base(), "_") || strings.HasPrefix(entry.Path.Base(), ".")
}

func (l *listing) addTop(ctx context.Context, folder storage.Path, byRegion bool) error {
	entries, err := folder.List(ctx)
	if err != nil {
		return err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry storage.Info) bool { return entry.Path.Base() == name })
	}
	for _, sign := range []string{"_RUNNING", "_temporary"} { // hbmr's and Hadoop's
		if has(sign) && !has("_SUCCESS") {
			return fmt.Errorf("%s is unfinished, with %s but no _SUCCESS; wait for the job that writes it, or run that again", folder, sign)
		}
	}
	if !byRegion {
		return l.addFamilies(ctx, entries)
	}
	for _, region := range entries {
		if isHidden(region) {
			l.hidden++
			continue
		}
		if !region.IsDir() {
			return fmt.Errorf("%s is not a region's folder; move it away", region.Path)
		}
		families, err := region.Path.List(ctx)
		if err != nil {
			return err
		}
		if families, err = withoutEdits(ctx, families); err != nil {
			return err
		}
		if err := l.addFamilies(ctx, families); err != nil {
			return err
		}
	}
	return nil
}

// withoutEdits drops the folder in which a region notes its sequence id, unless
// it holds writes that never reached an HFile.
func withoutEdits(ctx context.Context, entries []storage.Info) ([]storage.Info, error) {
	i := slices.IndexFunc(entries, func(entry storage.Info) bool { return entry.Path.Base() == "recovered.edits" })
	if i < 0 {
		return entries, nil
	}
	edits, err := entries[i].Path.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, edit := range edits {
		if !isHidden(edit) && !strings.HasSuffix(edit.Path.Base(), ".seqid") {
			return nil, fmt.Errorf("%s holds writes that are in no HFile; move it away, and replay it after the load", edit.Path)
		}
	}
	return slices.Delete(entries, i, i+1), nil
}

func (l *listing) addFamilies(ctx context.Context, entries []storage.Info) error {
	for _, entry := range entries {
		if !entry.IsDir() && !isHidden(entry) {
			return fmt.Errorf("%s is in no family's folder; the layout is DIR/FAMILY/FILE", entry.Path)
		}
		if !entry.IsDir() || strings.HasPrefix(entry.Path.Base(), ".") {
			l.hidden++
			continue
		}
		files, err := entry.Path.List(ctx)
		if err != nil {
			return err
		}
		// A family's name may start with _, as those of Hadoop's own folders do.
		if isHidden(entry) && !slices.ContainsFunc(files, func(file storage.Info) bool { return mayBeHFile(ctx, file) }) {
			l.hidden++
			continue
		}
		for _, file := range files {
			switch {
			case file.IsDir() && file.Path.Base() == javaCutsFolder:
				if err := checkNoCuts(ctx, file.Path); err != nil {
					return err
				}
				l.hidden++
			case isHidden(file):
				l.hidden++
			case file.IsDir():
				return fmt.Errorf("%s is a folder inside a family's; move it away or, for DIR/REGION/FAMILY/FILE, give -loadTable", file.Path)
			default:
				l.files = append(l.files, sink.HFile{Info: file, Family: entry.Path.Base()})
			}
		}
	}
	return nil
}

// javaCutsFolder, inside a family's, is where Java's loader puts the halves of a
// file that spans regions. It then deletes the file, so after a failed load they
// are the only copy.
const javaCutsFolder = ".tmp"

func checkNoCuts(ctx context.Context, folder storage.Path) error {
	files, err := folder.List(ctx)
	if err != nil {
		return err
	}
	for _, file := range files {
		if mayBeHFile(ctx, file) {
			return fmt.Errorf("%s was left by Java's loader, and may be the only copy of its cells; move the files of that folder up into %s, or away if they were loaded",
				file.Path, folder.Dir())
		}
	}
	return nil
}

func mayBeHFile(ctx context.Context, file storage.Info) bool {
	return !file.IsDir() && !isHidden(file) && !errors.Is(describe(ctx, &sink.HFile{Info: file}), hfile.ErrNotHFile)
}
