// Package bundle carries what this machine knows to a job's processes on others:
// its configuration, the keytabs and key stores that this names, and credentials
// from the environment. A bundle is one flat folder, all of which is secret.
package bundle

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/auth"
)

const (
	version   = 1
	indexName = "bundle.json"
	// profileName is there if a keytab is.
	profileName = "krb5.conf"
	// folderVariable says where a bundle has arrived, for the site files in it.
	folderVariable = "HBMR_BUNDLE"
	folder         = "${env." + folderVariable + "}/"

	providersKey = "hadoop.security.credential.provider.path"
	// variables are those that mean the same on any machine.
	variables = "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION AWS_DEFAULT_REGION " +
		"AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 AWS_EC2_METADATA_DISABLED HADOOP_CREDSTORE_PASSWORD"
)

// index is the file that says what the others are for.
type index struct {
	Version   int               `json:"version"`
	Args      []string          `json:"args,omitempty"`
	FileFlags map[string]string `json:"file_flags,omitempty"`
	Env       map[string]string `json:"env"`
}

// Bundle is one that is being packed.
type Bundle struct {
	index index
	files map[string][]byte
}

// New packs the main configuration, and the environment.
func New(config *conf.Config) (*Bundle, error) {
	b := &Bundle{files: map[string][]byte{}}
	b.index = index{Version: version, FileFlags: map[string]string{}, Env: map[string]string{"HADOOP_USER_NAME": conf.HadoopUser()}}
	for name := range strings.FieldsSeq(variables) {
		if value, isSet := os.LookupEnv(name); isSet {
			b.index.Env[name] = value
		}
	}
	return b, b.addSite("hbase-site.xml", config)
}

// AddArgs has Open return more arguments.
func (b *Bundle) AddArgs(args ...string) { b.index.Args = append(b.index.Args, args...) }

// AddKeytab has Open give a copy of a keytab to a flag.
func (b *Bundle) AddKeytab(flag, path string) (err error) {
	if b.index.FileFlags[flag], err = b.add(path); err != nil {
		return err
	}
	return b.addProfile()
}

func (b *Bundle) addProfile() (err error) {
	b.files[profileName], err = auth.Profile()
	return err
}

// AddConfig has Open give another cluster's configuration to a flag.
func (b *Bundle) AddConfig(flag string, config *conf.Config) error {
	b.index.FileFlags[flag] = flag + ".xml"
	return b.addSite(flag+".xml", config)
}

// NamesFile reports whether a property's value is a file of this machine, which a
// bundle carries. The property may have a prefix that stands for another cluster.
func NamesFile(key string) bool {
	return slices.ContainsFunc([]string{auth.KeytabKey, "hbase.rpc.tls.truststore.location", "hbase.rpc.tls.keystore.location", providersKey},
		func(name string) bool { return strings.HasSuffix(key, name) })
}

func (b *Bundle) addSite(name string, config *conf.Config) (err error) {
	site := config.Clone()
	for _, key := range slices.Sorted(slices.Values(config.Keys())) {
		switch value := config.Get(key, ""); {
		case !NamesFile(key) || value == "":
		case strings.HasSuffix(key, providersKey):
			providers := strings.Split(value, ",")
			for i, provider := range providers {
				if scheme, path, isLocal := strings.Cut(provider, "://file/"); isLocal {
					providers[i] = scheme + "://file" + b.carry("/"+strings.TrimSpace(path))
				}
			}
			site.Set(key, strings.Join(providers, ","))
		case strings.HasSuffix(key, auth.KeytabKey):
			if err := b.addProfile(); err != nil {
				return err
			}
			fallthrough
		default:
			site.Set(key, b.carry(value))
		}
	}
	b.files[name], err = site.SiteFile()
	return err
}

// carry returns a file's path on arrival. Site files also name files that only
// servers can read; a job that does need one fails with its name.
func (b *Bundle) carry(path string) string {
	name, err := b.add(path)
	if err != nil {
		return path
	}
	return folder + name
}

// add keeps an extension that tells a key store's type, and nothing else of the name.
func (b *Bundle) add(path string) (name string, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	name = fmt.Sprint("file", len(b.files))
	if extension := strings.ToLower(filepath.Ext(path)); slices.Contains([]string{".jks", ".jceks", ".p12", ".pfx", ".pkcs12", ".pem", ".bcfks"}, extension) {
		name += extension
	}
	b.files[name] = data
	return name, nil
}

// Write puts the files into a folder, closed to other users, and returns their names.
func (b *Bundle) Write(dir string) (names []string, err error) {
	if b.files[indexName], err = json.MarshalIndent(b.index, "", "  "); err != nil {
		return nil, err
	}
	for name, data := range b.files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(b.files)), nil
}

// Open sets this process's environment from the bundle in dir, and returns the
// arguments that have a command use it.
func Open(dir string) (args []string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, indexName))
	if err != nil {
		return nil, fmt.Errorf("read the job's settings: %w", err)
	}
	var x index
	if err := json.Unmarshal(data, &x); err != nil || x.Version != version { // the error could quote a secret
		return nil, fmt.Errorf("%s is damaged, or from another release; launch the job with the program that runs it", filepath.Join(dir, indexName))
	}
	env := map[string]string{folderVariable: dir}
	if _, err := os.Stat(filepath.Join(dir, profileName)); err == nil {
		env["KRB5_CONFIG"] = filepath.Join(dir, profileName)
	}
	maps.Copy(env, x.Env)
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return nil, fmt.Errorf("set %s: %w", name, err)
		}
	}
	args = append(slices.Clone(x.Args), "--conf="+dir)
	for _, flag := range slices.Sorted(maps.Keys(x.FileFlags)) {
		args = append(args, "--"+flag+"="+filepath.Join(dir, x.FileFlags[flag]))
	}
	return args, nil
}
