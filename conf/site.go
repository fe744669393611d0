package conf

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/html/charset"
)

const (
	maxIncludeDepth = 16
	// maxFiles bounds includes that multiply at each level.
	maxFiles    = 1000
	maxFileSize = 16 << 20
)

// Load reads the site files of the given folders, or single XML files, later
// ones over earlier ones. Unless a folder is among them, they come on top of
// the machine's own: HADOOP_CONF_DIR and HBASE_CONF_DIR, or else the usual
// folders under /etc.
func Load(paths ...string) (*Config, error) {
	c := &Config{}
	hasFolder := false
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
		hasFolder = hasFolder || info.IsDir()
	}
	if !hasFolder {
		if err := c.addMachineFolders(); err != nil {
			return nil, err
		}
	}
	for _, path := range paths {
		if err := c.Add(path); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Config) addMachineFolders() error {
	for _, folder := range []struct{ variable, usual string }{
		{"HADOOP_CONF_DIR", "/etc/hadoop/conf"},
		{"HBASE_CONF_DIR", "/etc/hbase/conf"},
	} {
		named := os.Getenv(folder.variable)
		if _, err := os.Stat(named); named != "" && err != nil {
			return fmt.Errorf("read %s: %w", folder.variable, err)
		}
		if _, err := c.addFolder(cmp.Or(named, folder.usual)); err != nil {
			return err
		}
	}
	return nil
}

// Add reads one XML file, or a folder's site files, over what c holds.
func (c *Config) Add(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return c.addFile(path, 0)
	}
	found, err := c.addFolder(path)
	if err == nil && !found {
		return fmt.Errorf("%s holds no hbase-site.xml, core-site.xml or hdfs-site.xml", path)
	}
	return err
}

func (c *Config) addFolder(folder string) (found bool, err error) {
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "hbase-site.xml"} {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := c.addFile(path, 0); err != nil {
			return false, err
		}
		found = true
	}
	return found, nil
}

// element is any element of a site file. A property's parts may be children
// or attributes.
type element struct {
	XMLName   xml.Name
	Name      string    `xml:"name"`
	Value     *string   `xml:"value"`
	Final     string    `xml:"final"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr *string   `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Href      string    `xml:"href,attr"`
	Children  []element `xml:",any"`
}

func (c *Config) addFile(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: includes nest more than %d deep; does a file include itself?", path, maxIncludeDepth)
	}
	if len(c.files) == maxFiles {
		return fmt.Errorf("%s: the configuration has more than the limit of %d files and includes", path, maxFiles)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	in := &io.LimitedReader{R: file, N: maxFileSize + 1}
	decoder := xml.NewDecoder(in)
	decoder.CharsetReader = charset.NewReaderLabel
	var root element
	if err := decoder.Decode(&root); in.N == 0 {
		return fmt.Errorf("the configuration %s is larger than the limit of %d MiB; is it a site file?", path, maxFileSize>>20)
	} else if errors.Is(err, io.EOF) {
		return fmt.Errorf("read the configuration %s: it is not XML; give a file such as hbase-site.xml, or its folder", path)
	} else if err != nil {
		return fmt.Errorf("read the configuration %s: %w", path, err)
	}
	c.files = append(c.files, path)
	return c.addElements([]element{root}, path, depth)
}

func (c *Config) addElements(elements []element, path string, depth int) error {
	for _, e := range elements {
		var err error
		switch e.XMLName.Local {
		case "property":
			c.addProperty(e)
		case "include":
			err = c.include(e, path, depth)
		case "configuration", "fallback":
			err = c.addElements(e.Children, path, depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) addProperty(e element) {
	key, value := strings.TrimSpace(cmp.Or(e.Name, e.NameAttr)), cmp.Or(e.Value, e.ValueAttr)
	if key == "" || value == nil || c.final[key] {
		return
	}
	c.Set(key, *value)
	if strings.TrimSpace(cmp.Or(e.Final, e.FinalAttr)) == "true" {
		if c.final == nil {
			c.final = map[string]bool{}
		}
		c.final[key] = true
	}
}

func (c *Config) include(e element, from string, depth int) error {
	path := strings.TrimPrefix(e.Href, "file:")
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(from), path)
	}
	if _, err := os.Stat(path); err != nil && len(e.Children) > 0 {
		return c.addElements(e.Children, from, depth) // its fallback
	}
	return c.addFile(path, depth+1)
}
