package auth

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxIncludeDepth = 8

// profile is the content of krb5.conf: the values at each place, such as
// "realms EXAMPLE.COM kdc", in the order read. gokrb5's reader refuses files
// that distributions ship, for their includes and newer values.
type profile struct {
	files  string
	values map[string][]string
}

// loadProfile reads the files of KRB5_CONFIG. Like MIT's library it skips those
// that are missing, since DNS may name the KDCs.
func loadProfile() (*profile, error) {
	p := &profile{files: cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"), values: map[string][]string{}}
	for _, file := range filepath.SplitList(p.files) {
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := p.add(file, 0); err != nil {
			return nil, fmt.Errorf("read the Kerberos configuration: %w", err)
		}
	}
	return p, nil
}

// Profile returns this machine's Kerberos configuration as one file that includes
// no other, for a login elsewhere.
func Profile() (text []byte, _ error) {
	p, err := loadProfile()
	if err != nil {
		return nil, err
	}
	for _, at := range slices.Sorted(maps.Keys(p.values)) {
		section, rest, _ := strings.Cut(at, " ")
		for _, value := range p.values[at] {
			text = fmt.Appendf(text, "[%s]\n%s = \"%s\"\n%s", section,
				strings.ReplaceAll(rest, " ", " = {\n"), value, strings.Repeat("}\n", strings.Count(rest, " ")))
		}
	}
	return text, nil
}

func (p *profile) add(file string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: includes nest more than %d deep; does a file include itself?", file, maxIncludeDepth)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var place []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		key, value, isRelation := strings.Cut(line, "=")
		key, value = strings.TrimRight(key, " \t*"), strings.TrimSpace(value)
		switch words := strings.Fields(line); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case len(words) > 1 && words[0] == "include" && !isRelation:
			err = p.add(strings.TrimSpace(line[len(words[0]):]), depth+1)
		case len(words) > 1 && words[0] == "includedir" && !isRelation:
			err = p.addFolder(strings.TrimSpace(line[len(words[0]):]), depth+1)
		case line[0] == '[':
			section, _, _ := strings.Cut(line[1:], "]")
			place = []string{section}
		case line[0] == '}' && len(place) > 1:
			place = place[:len(place)-1]
		case isRelation && (value == "" || value[0] == '{'): // the brace may be on the next line
			place = append(place, key)
		case isRelation:
			at := strings.Join(place, " ") + " " + key
			p.values[at] = append(p.values[at], strings.Trim(value, `"`))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

func (p *profile) addFolder(folder string, depth int) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && includedName.MatchString(entry.Name()) {
			err = p.add(filepath.Join(folder, entry.Name()), depth)
		}
	}
	return err
}

// get returns the first value at a place, which is the one that counts.
func (p *profile) get(place string) string {
	return cmp.Or(p.values[place]...)
}

func (p *profile) asksDNS() bool {
	return !slices.Contains([]string{"false", "no", "n", "off", "0", "nil"}, strings.ToLower(p.get("libdefaults dns_lookup_kdc")))
}

// lifetime is what we ask for; a KDC grants at most its own limit. So a form
// that we do not read, such as 1d or 10:00, can stand for a day.
func (p *profile) lifetime() time.Duration {
	text := strings.ReplaceAll(p.get("libdefaults ticket_lifetime"), " ", "")
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	if lifetime, err := time.ParseDuration(text); err == nil && lifetime > 0 {
		return lifetime
	}
	return 24 * time.Hour
}

// service completes a name that lacks a realm with its host's, or else with home.
func (p *profile) service(text, home string) principal {
	service := parsePrincipal(text)
	_, domain, _ := strings.Cut(service.name, "/")
	for service.realm == "" && domain != "" { // a.b.c, .b.c, b.c, .c, c
		service.realm = p.get("domain_realm " + domain)
		dot := strings.IndexByte(domain, '.')
		if dot < 0 {
			break
		}
		domain = domain[max(dot, 1):]
	}
	service.realm = cmp.Or(service.realm, home)
	return service
}
