package journal

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden file")

const (
	module      = "github.com/hbmr/hbmr/"
	thisPackage = module + "journal"
)

// gob reads a field that has been renamed as zero, without a word. So a field of
// any recorded type may go or change only with the version.
func TestRecordedTypesKeepTheirFields(t *testing.T) {
	fields := fieldSet{}
	for _, recorded := range recordedTypes(t) {
		fields.describe(recorded)
	}
	golden := fmt.Sprintf("testdata/version%d.txt", version)
	if *update {
		must(t, os.WriteFile(golden, []byte(strings.Join(slices.Sorted(maps.Keys(fields)), "")), 0o644))
	}
	stored, err := os.ReadFile(golden)
	must(t, err)
	for line := range strings.Lines(string(stored)) {
		if !fields[line] {
			t.Errorf("journals of version %d have %q; keep it, or raise the version and run with -update", version, line)
		}
	}
}

// recordedTypes returns the type arguments with which the module calls this package.
func recordedTypes(t *testing.T) (recorded []types.Type) {
	type listed struct {
		ImportPath, Dir, Export string
		GoFiles, Imports        []string
	}
	output, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,GoFiles,Imports", "../job").Output()
	must(t, err)
	packages := map[string]listed{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listed
		must(t, decoder.Decode(&p))
		packages[p.ImportPath] = p
	}
	positions := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(packages[path].Export)
	})}
	for _, p := range packages {
		if !slices.Contains(p.Imports, thisPackage) {
			continue
		}
		var files []*ast.File
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, 0)
			must(t, err)
			files = append(files, file)
		}
		info := types.Info{Instances: map[*ast.Ident]types.Instance{}, Uses: map[*ast.Ident]types.Object{}}
		_, err := config.Check(p.ImportPath, positions, files, &info)
		must(t, err)
		for name, instance := range info.Instances {
			if info.Uses[name].Pkg().Path() == thisPackage {
				recorded = append(recorded, instance.TypeArgs.At(0))
			}
		}
	}
	return recorded
}

// fieldSet has a line for each field that gob writes.
type fieldSet map[string]bool

// describe returns a type as gob sees it, and adds the fields of the module's structs in it.
func (s fieldSet) describe(of types.Type) string {
	switch inner := of.Underlying().(type) {
	case *types.Pointer:
		return s.describe(inner.Elem())
	case *types.Slice:
		return "[]" + s.describe(inner.Elem())
	case *types.Map:
		return "map[" + s.describe(inner.Key()) + "]" + s.describe(inner.Elem())
	case *types.Struct:
		name := strings.ReplaceAll(of.String(), module, "")
		for field := range inner.Fields() {
			if field.Exported() {
				s[fmt.Sprintln(name+"."+field.Name(), s.describe(field.Type()))] = true
			}
		}
		return name
	}
	return of.Underlying().String()
}
