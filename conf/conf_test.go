package conf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func folderWith(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestSiteFiles(t *testing.T) {
	t.Setenv("SET", "yes")
	t.Setenv("EMPTY", "")
	t.Setenv("HADOOP_CONF_DIR", folderWith(t, map[string]string{"core-site.xml": `<configuration>
		<property><name>fixed</name><value>core</value><final>true</final></property>
		<property name="replaced" value="core"/><property name="host" value="zk"/></configuration>`}))
	t.Setenv("HBASE_CONF_DIR", folderWith(t, map[string]string{
		"hbase-site.xml": "<?xml version='1.0' encoding='ISO-8859-1'?>" + `
		<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
		<property><name> fixed </name><value>hbase</value></property>
		<property><name>replaced</name><value>
			hbase </value><description>text</description></property>
		<xi:include href="more.xml"/>
		<xi:include href="absent.xml"><xi:fallback><property name="fallback" value="used"/></xi:fallback></xi:include>
		<property name="nested" value="${${pointer}}:${port}/${unknown}"/><property name="loop" value="${loop}${loop}${loop}"/>
		<property name="env" value="${env.SET} ${env.EMPTY:-a}${env.EMPTY-b} ${env.HBMR_UNSET-c}"/>
		<property name="latin" value="` + "\xE9" + `"/></configuration>`,
		"more.xml": "\uFEFF" + `<configuration><property name="pointer" value="host"/></configuration>`,
	}))
	config, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	config.Set("port", "2181")
	for key, want := range map[string]string{
		"fixed": "core", "replaced": "hbase", "fallback": "used", "nested": "zk:2181/${unknown}", "env": "yes a c", "latin": "é", "unset": "default",
	} {
		if got := config.Get(key, "default"); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	if size := len(config.Get("loop", "")); size > maxExpandedSize {
		t.Errorf("a loop grew to %d bytes", size)
	}

	// A folder replaces the machine's files, so that two clusters never mix.
	other, err := Load(folderWith(t, map[string]string{"hbase-site.xml": "<configuration/>"}))
	if err != nil || len(other.Keys()) != 0 {
		t.Errorf("got %q: %v", other.Keys(), err)
	}
}

func TestBadSiteFiles(t *testing.T) {
	for content, want := range map[string]string{
		"<configuration><property>":                                       "hbase-site.xml: XML syntax error",
		`<configuration><include href="hbase-site.xml"/></configuration>`: "include itself",
		`<configuration><include href="absent.xml"/></configuration>`:     "absent.xml",
	} {
		if _, err := Load(folderWith(t, map[string]string{"hbase-site.xml": content})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", content, err, want)
		}
	}
	if _, err := Load(t.TempDir()); err == nil {
		t.Error("a folder without site files is accepted")
	}
}
