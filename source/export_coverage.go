package source

import (
	"slices"

	"github.com/hbmr/hbmr/internal/manifest"
)

// Whole reports whether the manifests show that the exports hold all that
// selection chooses of their table, so that a cell which they lack was not there.
func (e *Export) Whole(selection Selection) bool {
	return !slices.ContainsFunc(e.folders, func(f *exportFolder) bool { return f.manifest == nil || f.manifest.Columns != "" }) &&
		slices.ContainsFunc(e.folders, func(f *exportFolder) bool { return f.holds(selection) })
}

// Reach returns the time up to which the exports saw every write to what selection chooses.
func (e *Export) Reach(selection Selection) (reach int64) {
	for _, folder := range e.folders {
		if m := folder.manifest; m != nil && m.Selection.Covers(selection.Scope()) {
			reach = max(reach, m.Window.Next)
		}
	}
	return reach
}

func (f *exportFolder) holds(selection Selection) bool {
	m := f.manifest
	return len(f.files) == len(m.Files) && !m.Selection.Partial && m.Selection.Covers(selection.Scope()) && keepsVersions(m, selection) &&
		m.Window.Start <= selection.Time.Start && (m.Window.End == 0 || selection.Time.Limit() <= m.Window.End)
}

func keepsVersions(m *manifest.Manifest, selection Selection) bool {
	return m.Selection.Versions == 0 || selection.Versions > 0 && selection.Versions <= m.Selection.Versions
}
