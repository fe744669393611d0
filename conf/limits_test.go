package conf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSiteFilesAreBounded(t *testing.T) {
	folder := t.TempDir()
	write := func(name, body string) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, []byte(`<configuration xmlns:xi="http://www.w3.org/2001/XInclude">`+body+"</configuration>"), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	top := write("0.xml", "")
	for level := range 12 {
		top = write(fmt.Sprint(level+1, ".xml"), strings.Repeat(fmt.Sprintf(`<xi:include href="%d.xml"><xi:fallback/></xi:include>`, level), 10))
	}
	for path, want := range map[string]string{top: "limit of 1000 files", write("large.xml", strings.Repeat(" ", maxFileSize)): "limit of 16 MiB"} {
		if err := new(Config).Add(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
