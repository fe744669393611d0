package snapshot

import (
	"context"
	"encoding/binary"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// Half says which rows of an HFile a store reads.
type Half int

const (
	// Whole is a plain file or a link.
	Whole Half = iota
	// Top is a reference to the rows from SplitRow on.
	Top
	// Bottom is a reference to the rows below SplitRow.
	Bottom
)

// StoreFile is an entry of a store: an HFile, a link to one, or a reference to
// half of either.
type StoreFile struct {
	// Name is the entry's own, by which HBase orders files and finds _SeqId_.
	Name string
	// Size is the whole HFile's length, or 0 if that is unknown.
	Size     int64
	Half     Half
	SplitRow []byte

	root storage.Path
	// The HFile was written in the store at, as home: data/NAMESPACE/TABLE/REGION/FAMILY/FILE.
	at   place
	home string
}

// place is a store's folder.
type place struct {
	table          schema.TableName
	region, family string
}

func (p place) folder() string {
	return path.Join("data", p.table.Namespace, p.table.Qualifier, p.region, p.family)
}

// entryName matches [[NAMESPACE=]TABLE=REGION-]FILE[.PARENT].
var entryName = regexp.MustCompile(`^(?:((?:[^=]+=)?[^=]+)=([0-9a-f]+)-)?(\w+)(?:\.([0-9a-f]+))?$`)

// newStoreFile follows an entry's name to its HFile. Every part of the path is
// checked here, so none leads out of the root.
func newStoreFile(root storage.Path, at place, name string) (StoreFile, error) {
	parts := entryName.FindStringSubmatch(name)
	if parts == nil {
		return StoreFile{}, fmt.Errorf("%q is not the name of a store file", name)
	}
	table, linkedRegion, file, parent := at.table.String(), parts[2], parts[3], parts[4]
	if linkedRegion != "" {
		table, at.region = strings.Replace(parts[1], "=", ":", 1), linkedRegion
	} else if parent != "" {
		at.region = parent
	}
	var err error
	if at.table, err = schema.ParseTableName(table); err != nil {
		return StoreFile{}, fmt.Errorf("store file %q: %w", name, err)
	}
	if err := schema.CheckFamilyName(at.family); err != nil {
		return StoreFile{}, fmt.Errorf("store file %q: %w", name, err)
	}
	return StoreFile{Name: name, root: root, home: path.Join(at.folder(), file), at: at}, nil
}

func (f *StoreFile) isMOB() bool { return f.at.region == mobRegion(f.at.table) }

func (f *StoreFile) isReference() bool {
	return strings.Contains(f.Name[strings.LastIndexByte(f.Name, '=')+1:], ".")
}

func (f *StoreFile) setReference(reference *pb.Reference) error {
	key := reference.GetSplitkey() // a whole key, which starts with its row's length
	if len(key) < 2 || len(key) < 2+int(binary.BigEndian.Uint16(key)) {
		return fmt.Errorf("the reference %s has no split row", f.Name)
	}
	f.SplitRow, f.Half = key[2:2+int(binary.BigEndian.Uint16(key))], Top
	if reference.GetRange() == pb.Reference_BOTTOM {
		f.Half = Bottom
	}
	return nil
}

// Paths returns where the HFile can be, the likeliest first.
func (f StoreFile) Paths() []storage.Path {
	if f.isMOB() {
		return []storage.Path{f.root.Join("mobdir", f.home), f.Archived(f.root)}
	}
	return []storage.Path{f.root.Join(f.home), f.Archived(f.root), f.root.Join(".tmp", f.home)}
}

// Archived returns the HFile's path in the archive of a root.
func (f StoreFile) Archived(root storage.Path) storage.Path { return root.Join("archive", f.home) }

// String names the HFile in messages.
func (f StoreFile) String() string { return f.Paths()[0].String() }

// measure learns a Size that is unknown.
func (f *StoreFile) measure(ctx context.Context) error {
	if f.Size > 0 {
		return nil
	}
	file, err := f.Open(ctx)
	if err != nil {
		return err
	}
	f.Size = file.Size()
	return file.Close()
}
