package manifest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hbmr/hbmr/schema"
)

// Schema is a table's descriptor.
type Schema struct {
	Attributes    settings `json:"attributes,omitempty"`
	Configuration settings `json:"configuration,omitempty"`
	Families      []family `json:"families"`
}

type family struct {
	Name          Bytes    `json:"name"`
	Attributes    settings `json:"attributes,omitempty"`
	Configuration settings `json:"configuration,omitempty"`
}

// settings is keyed by a struct because JSON does not call MarshalText on a
// key that is a string.
type settings map[settingKey]Bytes

type settingKey struct{ Bytes }

// NewSchema returns table's descriptor for a manifest, or nil for nil.
func NewSchema(table *schema.Table) *Schema {
	if table == nil {
		return nil
	}
	s := &Schema{Attributes: newSettings(table.Attributes), Configuration: newSettings(table.Configuration)}
	for _, f := range table.Families {
		s.Families = append(s.Families, family{Bytes(f.Name), newSettings(f.Attributes), newSettings(f.Configuration)})
	}
	return s
}

func newSettings(list schema.Settings) settings {
	s := settings{}
	for _, setting := range list {
		if setting.Key != "ENCRYPTION_KEY" { // a secret; a family without one gets random keys
			s[settingKey{Bytes(setting.Key)}] = Bytes(setting.Value)
		}
	}
	return s
}

// Descriptor returns the exported table's descriptor, or nil if it is not known.
func (m *Manifest) Descriptor() (*schema.Table, error) {
	name, err := schema.ParseTableName(m.Table)
	if err != nil || m.Schema == nil {
		return nil, err
	}
	table := &schema.Table{Name: name, Attributes: m.Schema.Attributes.list(), Configuration: m.Schema.Configuration.list()}
	for _, f := range m.Schema.Families {
		if err := schema.CheckFamilyName(string(f.Name)); err != nil {
			return nil, err
		}
		table.Families = append(table.Families, schema.Family{Name: string(f.Name), Attributes: f.Attributes.list(), Configuration: f.Configuration.list()})
	}
	return table, nil
}

func (s settings) list() (list schema.Settings) {
	byName := func(a, b settingKey) int { return cmp.Compare(a.Bytes, b.Bytes) }
	for _, key := range slices.SortedFunc(maps.Keys(s), byName) {
		list = append(list, schema.Setting{Key: string(key.Bytes), Value: string(s[key])})
	}
	return list
}
