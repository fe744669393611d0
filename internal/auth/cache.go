package auth

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/credentials"
)

// findCache returns the file in which kinit leaves tickets.
func findCache(realms *profile) (string, error) {
	uid := strconv.Itoa(os.Getuid())
	usual := "/tmp/krb5cc_" + uid
	configured := strings.NewReplacer("%{uid}", uid, "%{euid}", uid, "%{USERID}", uid, "%{TEMP}", os.TempDir()).Replace(realms.get("libdefaults default_ccache_name"))
	named := os.Getenv("KRB5CCNAME")
	name := cmp.Or(named, configured, usual)
	kind, path, hasKind := strings.Cut(name, ":")
	switch {
	case !hasKind || filepath.IsAbs(name):
		return name, nil
	case kind == "FILE":
		return path, nil
	case kind == "DIR" && strings.HasPrefix(path, ":"):
		return path[1:], nil
	case kind == "DIR":
		primary, _ := os.ReadFile(filepath.Join(path, "primary")) // absent until a second cache is made
		return filepath.Join(path, cmp.Or(strings.TrimSpace(string(primary)), "tkt")), nil
	}
	if _, err := os.Stat(usual); err == nil && named == "" { // Java looks only there, so scripts fill it
		return usual, nil
	}
	return "", Refusef("the ticket cache is of type %s, and hbmr reads only files; run 'export KRB5CCNAME=FILE:%s; kinit', or give --keytab", kind, usual)
}

// readCache returns a cache's owner and its ticket-granting ticket, which may have expired.
func readCache(path string) (owner principal, granting *ticket, _ error) {
	var cache credentials.CCache
	err := readSecrets(path, "ticket cache", cache.Unmarshal)
	if errors.Is(err, fs.ErrNotExist) {
		return owner, nil, Refusef("no Kerberos login: there is no ticket cache %s; run kinit, or give --keytab", path)
	} else if err != nil {
		return owner, nil, err
	}
	owner = principal{cache.GetClientPrincipalName().PrincipalNameString(), cache.GetClientRealm()}
	for _, entry := range cache.GetEntries() {
		if (principal{entry.Server.PrincipalName.PrincipalNameString(), entry.Server.Realm}) != ticketGranter(owner.realm, owner.realm) {
			continue
		}
		found := &ticket{key: entry.Key, start: entry.AuthTime, end: entry.EndTime, renewUntil: entry.RenewTill}
		if entry.StartTime.After(found.start) {
			found.start = entry.StartTime
		}
		if found.Unmarshal(entry.Ticket) == nil && (granting == nil || found.end.After(granting.end)) {
			granting = found
		}
	}
	if granting == nil {
		return owner, nil, Refusef("the ticket cache %s has no ticket-granting ticket; run kinit, or give --keytab", path)
	}
	return owner, granting, nil
}
