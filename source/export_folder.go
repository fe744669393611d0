package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

const (
	successName = "_SUCCESS"
	// These are in a folder while hbmr, or Hadoop, writes it.
	runningName, temporaryName = "_RUNNING", "_temporary"
)

// exportFolder is one export, or those of its files that were named.
type exportFolder struct {
	path     storage.Path
	manifest *manifest.Manifest // nil if there is none
	files    []*exportFile
	// unmarked says that a whole folder has neither a manifest nor _SUCCESS.
	unmarked bool
}

type exportFile struct {
	storage.Info
	format manifest.Format
	// packed says that a file without a manifest is compressed as a whole.
	packed  bool
	columns column.List    // nil where a record is a cell
	listed  *manifest.File // nil if no manifest lists the file
	// hadoopSums is the checksum file that Hadoop leaves on a local disk, or nil.
	hadoopSums *storage.Info

	mu     sync.Mutex
	shares map[int64]fileShare // of the ranges read so far, by their start
}

// splittable reports whether ranges of the file can be read apart. Those of the
// open formats may divide a row and cannot be checked, so a manifest rules them out.
func (f *exportFile) splittable() bool {
	return !f.packed && !f.format.Delimited() && (f.format == manifest.Seq || f.listed == nil && f.hadoopSums == nil)
}

func (f *exportFolder) order() mapreduce.Order {
	switch {
	case f.manifest != nil && f.manifest.Sorted && !slices.ContainsFunc(f.files, func(file *exportFile) bool { return file.listed == nil }):
		return mapreduce.Sorted
	case !slices.ContainsFunc(f.files, func(file *exportFile) bool { return file.format != manifest.Seq }):
		return mapreduce.PresumedSorted
	}
	return mapreduce.Unordered
}

// find returns the exports in the order of Paths, and then by name.
func (o *ExportOptions) find(ctx context.Context) ([]*exportFolder, error) {
	var matches []storage.Info
	for _, path := range o.Paths {
		found, err := path.Match(ctx)
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	var folders []*exportFolder
	for len(matches) > 0 {
		var found []*exportFolder
		var err error
		first, n := matches[0], 1
		if first.IsDir() {
			found, err = o.wholeFolder(ctx, first.Path)
		} else {
			for n < len(matches) && !matches[n].IsDir() && matches[n].Path.Dir() == first.Path.Dir() {
				n++
			}
			found, err = o.namedFiles(ctx, matches[:n])
		}
		if err != nil {
			return nil, err
		}
		folders, matches = append(folders, found...), matches[n:]
	}
	return folders, nil
}

// listing is what a folder holds, by name.
type listing map[string]storage.Info

func (l listing) has(name string) bool { _, found := l[name]; return found }

// checkFinished refuses a folder that has one of the signs of an export, but no _SUCCESS.
func (l listing) checkFinished(path storage.Path, signs ...string) error {
	if i := slices.IndexFunc(signs, l.has); i >= 0 && !l.has(successName) {
		return fmt.Errorf("%s is an unfinished export, with %s but no %s; wait for it, or export again", path, signs[i], successName)
	}
	return nil
}

func listFolder(ctx context.Context, path storage.Path) ([]storage.Info, listing, error) {
	children, err := path.List(ctx)
	byName := listing{}
	for _, child := range children {
		byName[child.Path.Base()] = child
	}
	return children, byName, err
}

// namedFiles returns files of one folder. If they are all that it has, as from
// DIR/* or DIR/part-*, they stand for the whole export and must be complete.
func (o *ExportOptions) namedFiles(ctx context.Context, files []storage.Info) ([]*exportFolder, error) {
	path := files[0].Path.Dir()
	children, siblings, err := listFolder(ctx, path)
	if err != nil {
		return nil, err
	}
	hidden := func(info storage.Info) bool { return info.Path.Hidden() }
	marker := func(info storage.Info) bool {
		return slices.Contains([]string{manifest.Name, successName, runningName}, info.Path.Base())
	}
	samePath := func(a, b storage.Info) bool { return a.Path == b.Path }
	// A file that is alone in any other folder may have been copied there.
	ours := siblings.has(manifest.Name) || siblings.has(runningName)
	if (len(files) > 1 || ours) && slices.EqualFunc(slices.DeleteFunc(children, hidden), slices.DeleteFunc(slices.Clone(files), marker), samePath) {
		return o.wholeFolder(ctx, path)
	}
	folder, err := newExportFolder(ctx, path, siblings, files)
	if err == nil && !slices.ContainsFunc(folder.files, func(file *exportFile) bool { return file.listed != nil }) {
		folder.manifest = nil // it is about other files
	}
	return []*exportFolder{folder}, err
}

// wholeFolder returns the export in a folder, and those below it.
func (o *ExportOptions) wholeFolder(ctx context.Context, path storage.Path) ([]*exportFolder, error) {
	children, all, err := listFolder(ctx, path)
	if err != nil {
		return nil, err
	}
	if err := all.checkFinished(path, manifest.Name, runningName, temporaryName); err != nil {
		return nil, err
	}
	var files []storage.Info
	var below []*exportFolder
	for _, child := range children {
		switch {
		case child.Path.Hidden():
		case !child.IsDir():
			files = append(files, child)
		case !o.Recursive:
			return nil, fmt.Errorf("%s is a folder inside the input; name each export's own folder, oldest first", child.Path)
		default:
			found, err := o.wholeFolder(ctx, child.Path)
			if err != nil {
				return nil, err
			}
			below = append(below, found...)
		}
	}
	if len(files) == 0 && !all.has(manifest.Name) {
		if len(below) == 0 {
			return nil, fmt.Errorf("%s holds no export; check the path", path)
		}
		return below, nil
	}
	folder, err := newExportFolder(ctx, path, all, files)
	if err != nil {
		return nil, err
	}
	folder.unmarked = !all.has(successName)
	return append([]*exportFolder{folder}, below...), folder.checkComplete(all, o.Allow)
}

func newExportFolder(ctx context.Context, path storage.Path, all listing, files []storage.Info) (*exportFolder, error) {
	folder := &exportFolder{path: path}
	var columns column.List
	places := map[string]int{} // in the manifest
	if all.has(manifest.Name) {
		var err error
		if folder.manifest, columns, err = readManifest(ctx, path); err != nil {
			return nil, err
		}
		for i, file := range folder.manifest.Files {
			places[file.Name] = i
		}
	}
	for _, info := range files {
		if !info.Mode.IsRegular() {
			return nil, fmt.Errorf("%s is a pipe, a device or a broken link; give a file, or - for standard input", info.Path)
		}
		file := &exportFile{Info: info}
		if place, found := places[info.Path.Base()]; found {
			file.listed, file.format, file.columns = &folder.manifest.Files[place], folder.manifest.Format, columns
			if file.Size != file.listed.Size {
				return nil, fmt.Errorf("%s has %d bytes, but the manifest says %d; %s", file.Path, file.Size, file.listed.Size, changedAdvice(manifest.Name))
			}
		} else if sums, found := all[hadoopSumsName(info.Path.Base())]; found {
			file.hadoopSums = &sums
		}
		folder.files = append(folder.files, file)
	}
	// A manifest lists its files in key order, which their names need not follow.
	slices.SortStableFunc(folder.files, func(a, b *exportFile) int { return places[a.Path.Base()] - places[b.Path.Base()] })
	return folder, nil
}

func changedAdvice(record string) string {
	return "fetch another copy of the file or, if it was changed on purpose, remove " + record
}

// readManifest returns the manifest in a folder, and its column list if it has one.
func readManifest(ctx context.Context, folder storage.Path) (*manifest.Manifest, column.List, error) {
	path := folder.Join(manifest.Name)
	file, err := path.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	stream := file.Stream(0, file.Size())
	defer stream.Close()
	m, err := manifest.Read(stream, file.Size())
	var columns column.List
	if err == nil && (m.Columns != "" || m.Format.Delimited()) {
		columns, err = column.Parse(m.Columns)
	}
	return m, columns, nameFile(path.String(), err)
}

func (f *exportFolder) checkComplete(all listing, allowed loss.Allowed) error {
	if f.manifest == nil {
		return f.checkNumbering(all, allowed)
	}
	for _, file := range f.files {
		if file.listed == nil {
			return fmt.Errorf("%s is not in the export's manifest; move it out of the folder", file.Path)
		}
	}
	for _, file := range f.manifest.Files {
		if info, found := all[file.Name]; !found || info.IsDir() || info.Path.Hidden() {
			return allowed.Check(loss.Gap, fmt.Sprintf("%s is missing, though the manifest lists it", f.path.Join(file.Name)))
		}
	}
	return nil
}

// partName matches a part, or Hadoop's checksum file for one.
var partName = regexp.MustCompile(`^\.?(part-[mr]-)(\d{5,9})(\.|$)`)

// checkNumbering finds a gap in the parts, which Hadoop numbers from 0.
func (f *exportFolder) checkNumbering(all listing, allowed loss.Allowed) error {
	present, highest := map[string]bool{}, map[string]int{}
	for name, info := range all {
		if match := partName.FindStringSubmatch(name); match != nil {
			number, _ := strconv.Atoi(match[2]) // nine digits at most
			highest[match[1]] = max(highest[match[1]], number)
			present[match[1]+match[2]] = present[match[1]+match[2]] || !info.Path.Hidden()
		}
	}
	for prefix, last := range highest {
		for number := range last + 1 {
			if name := fmt.Sprintf("%s%05d", prefix, number); !present[name] {
				return allowed.Check(loss.Gap, fmt.Sprintf("%s is missing, though the parts are numbered up to %d", f.path.Join(name), last))
			}
		}
	}
	return nil
}
