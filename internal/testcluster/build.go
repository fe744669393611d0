package testcluster

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

//go:embed java/pom.xml
var pom []byte

// support is the launcher, the fixture and the configuration that applies
// where no cluster's does.
//
//go:embed java/*.java java/log4j.properties java/hbase-site.xml
var support embed.FS

// classpath lists directories and jar wildcards; the first match wins.
type classpath []string

func (p classpath) String() string { return strings.Join(p, string(os.PathListSeparator)) }

func (p classpath) behind(dir string) classpath { return append(classpath{dir}, p...) }

// hbaseClasspath returns HBase, Hadoop and the support classes, which it
// fetches and compiles on first use.
func hbaseClasspath(ctx context.Context) (classpath, error) {
	jars, err := fetchJars(ctx, pom)
	if err != nil {
		return nil, err
	}
	files, err := supportFiles()
	if err != nil {
		return nil, err
	}
	return compile(ctx, jars, files)
}

func supportFiles() (map[string][]byte, error) {
	entries, err := support.ReadDir("java")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		if files[entry.Name()], err = support.ReadFile("java/" + entry.Name()); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// fetchJars returns the dependencies of a Maven project.
func fetchJars(ctx context.Context, pom []byte) (classpath, error) {
	if err := need("java", jdk); err != nil {
		return nil, err
	}
	dir, err := cached(map[string][]byte{"pom.xml": pom}, func(dir string) error {
		return runBuild(ctx, dir, "Maven", "mvn", "--batch-mode", "--quiet",
			"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	})
	return classpath{filepath.Join(dir, "lib", "*")}, err
}

// compile compiles the Java sources among files against path, and returns path
// with the classes and the other files in front.
func compile(ctx context.Context, path classpath, files map[string][]byte, flags ...string) (classpath, error) {
	args := append([]string{"-proc:none", "-d", "."}, flags...)
	for name := range files {
		if filepath.Ext(name) == ".java" {
			args = append(args, name)
		}
	}
	files["classpath"] = fmt.Append(nil, path, flags) // other jars, other classes
	dir, err := cached(files, func(dir string) error {
		return runBuild(ctx, dir, jdk, "javac", append(args, "-cp", path.String())...)
	})
	return path.behind(dir), err
}

// cached returns a directory that holds files and what build made of them.
// Among all processes, build succeeds once for the same files.
func cached(files map[string][]byte, build func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%q", files)) // fmt sorts a map's keys
	dir := filepath.Join(cache, "hbmr", fmt.Sprintf("%x", hash[:8]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }() // only releases the lock
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	done := filepath.Join(dir, "done")
	if _, err := os.Stat(done); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	if err := writeFiles(dir, files); err != nil {
		return "", err
	}
	if err := build(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(done, nil, 0o600)
}

func writeFiles(dir string, files map[string][]byte) error {
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

const jdk = "JDK 25"

// need checks that program, which comes with product, is installed.
func need(program, product string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is not on PATH: install %s to run a real HBase", program, product)
	}
	return nil
}

func runBuild(ctx context.Context, dir, product, program string, args ...string) error {
	if err := need(program, product); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s in %s: %w\n%s", program, dir, err, tail(output))
	}
	return nil
}
