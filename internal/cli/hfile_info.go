package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/storage"
)

func newHFileInfo(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "info FILE...",
		Short: "Describe HFiles without reading their cells",
		Long: `Describe HFiles without reading their cells. For a file that is encrypted or has a codec
that hbmr lacks, print what its trailer says and exit 1.`,
		Example: `  hbmr hfile info ./out/d/0a1b
  hbmr hfile info --json 's3://backup/archive/data/shop/orders/*/*/*' | jq '[.result[].cells] | add'`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return describeHFiles(command.Context(), a, args) },
	}
}

// hfileDescription leaves out what a file does not say, or what cannot be read.
type hfileDescription struct {
	fileOutcome
	*hfileTrailer
	*hfileContents
}

type hfileTrailer struct {
	Version     string `json:"version"`
	Bytes       int64  `json:"bytes"`
	RawBytes    int64  `json:"raw_bytes"`
	Cells       int64  `json:"cells"`
	Compression string `json:"compression"`
	Encrypted   bool   `json:"encrypted"`
	Comparator  string `json:"comparator"`
	IndexLevels int    `json:"index_levels"`
}

type hfileContents struct {
	Encoding      string            `json:"encoding"`
	Bloom         string            `json:"bloom"`
	FirstKey      *hfileKey         `json:"first_key,omitempty"`
	LastKey       *hfileKey         `json:"last_key,omitempty"`
	MinTimestamp  *int64            `json:"min_timestamp,omitempty"`
	MaxTimestamp  *int64            `json:"max_timestamp,omitempty"`
	FamilyMarkers *int64            `json:"family_markers,omitempty"`
	MaxSequenceID *int64            `json:"max_sequence_id,omitempty"`
	Created       time.Time         `json:"created,omitzero"`
	BulkLoadTime  time.Time         `json:"bulk_load_time,omitzero"`
	FileInfo      map[string]string `json:"file_info"`
}

// hfileKey holds escaped text, which --startrow accepts.
type hfileKey struct {
	Row       string `json:"row"`
	Family    string `json:"family"`
	Qualifier string `json:"qualifier"`
	Timestamp int64  `json:"timestamp"`
	Type      string `json:"type"`

	key cell.Key
}

func describeHFiles(ctx context.Context, a *app, args []string) error {
	paths, err := matchFiles(ctx, a, args)
	if err != nil {
		return err
	}
	var descriptions []hfileDescription
	failures := fileFailures{app: a}
	for _, path := range paths {
		var info hfile.Info
		err := withFile(ctx, path, func(file *storage.File) (err error) {
			info, err = hfile.Describe(file, file.Size())
			return err
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		description := hfileDescription{fileOutcome: failures.note(path, err)}
		if info.IndexLevels > 0 { // the trailer was read
			description.hfileTrailer = describeTrailer(info)
		}
		if err == nil {
			description.hfileContents = describeContents(info)
		}
		descriptions = append(descriptions, description)
	}
	return errors.Join(failures.err("could not be read"), a.result(descriptions, func(out io.Writer) {
		for _, description := range descriptions {
			description.print(out)
		}
	}))
}

func escapeText[T ~string](text T) string { return cell.Escape([]byte(text)) }

func describeTrailer(info hfile.Info) *hfileTrailer {
	return &hfileTrailer{
		Version: fmt.Sprintf("%d.%d", info.MajorVersion, info.MinorVersion), Bytes: info.Size, RawBytes: info.RawSize,
		Cells: info.Cells, Compression: string(info.Compression), Encrypted: info.Encrypted,
		Comparator: escapeText(info.Comparator), IndexLevels: info.IndexLevels,
	}
}

func describeContents(info hfile.Info) *hfileContents {
	contents := &hfileContents{
		Encoding: escapeText(info.Encoding), Bloom: escapeText(info.Bloom),
		Created: info.Created, BulkLoadTime: info.BulkLoadTime, FileInfo: map[string]string{},
	}
	if info.Cells > 0 {
		contents.FirstKey, contents.LastKey = describeKey(info.FirstKey), describeKey(info.LastKey)
		if info.MinTimestamp != math.MinInt64 {
			contents.MinTimestamp, contents.MaxTimestamp = &info.MinTimestamp, &info.MaxTimestamp
		}
	}
	if info.FamilyMarkers >= 0 {
		contents.FamilyMarkers = &info.FamilyMarkers
	}
	if info.MaxSequenceID >= 0 {
		contents.MaxSequenceID = &info.MaxSequenceID
	}
	for name, value := range info.FileInfo {
		contents.FileInfo[escapeText(name)] = cell.Escape(value)
	}
	return contents
}

func describeKey(key cell.Key) *hfileKey {
	return &hfileKey{
		Row: cell.Escape(key.Row()), Family: cell.Escape(key.Family()), Qualifier: cell.Escape(key.Qualifier()),
		Timestamp: key.Timestamp(), Type: key.Type().String(), key: key,
	}
}

func (d hfileDescription) print(out io.Writer) {
	if d.hfileTrailer == nil {
		return
	}
	line := func(label, value string) { fmt.Fprintf(out, "  %-16s%s\n", label, value) }
	fmt.Fprintln(out, d.File)
	line("version", d.Version)
	line("bytes", fmt.Sprintf("%d (%d uncompressed)", d.Bytes, d.RawBytes))
	line("cells", fmt.Sprint(d.Cells))
	line("compression", d.Compression)
	line("encrypted", fmt.Sprint(d.Encrypted))
	line("comparator", d.Comparator)
	line("index levels", fmt.Sprint(d.IndexLevels))
	if d.hfileContents == nil {
		return
	}
	line("encoding", d.Encoding)
	line("Bloom filter", d.Bloom)
	if d.FirstKey != nil {
		line("first key", d.FirstKey.key.String())
		line("last key", d.LastKey.key.String())
	}
	if d.MinTimestamp != nil {
		line("timestamps", fmt.Sprintf("%d to %d", *d.MinTimestamp, *d.MaxTimestamp))
	}
	if d.FamilyMarkers != nil {
		line("family markers", fmt.Sprint(*d.FamilyMarkers))
	}
	if d.MaxSequenceID != nil {
		line("sequence id", fmt.Sprint(*d.MaxSequenceID))
	}
	if !d.Created.IsZero() {
		line("created", d.Created.Format(time.RFC3339))
	}
	if !d.BulkLoadTime.IsZero() {
		line("bulk load time", d.BulkLoadTime.Format(time.RFC3339))
	}
	fmt.Fprintln(out, "  file info")
	for _, name := range slices.Sorted(maps.Keys(d.FileInfo)) {
		fmt.Fprintf(out, "    %s = %s\n", name, d.FileInfo[name])
	}
}
