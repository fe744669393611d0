package conf

import "encoding/xml"

// SiteFile returns c as one site file, with its variables expanded.
func (c *Config) SiteFile() ([]byte, error) {
	type property struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	}
	var site struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []property `xml:"property"`
	}
	for _, key := range c.Keys() {
		site.Properties = append(site.Properties, property{key, c.Untrimmed(key)})
	}
	return xml.MarshalIndent(site, "", "  ")
}
