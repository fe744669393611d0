package auth

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"
)

// principal is NAME@REALM. A service's name is SERVICE/HOST.
type principal struct{ name, realm string }

func parsePrincipal(text string) principal {
	name, realm, _ := strings.Cut(text, "@")
	return principal{name, realm}
}

// ticketGranter is the service that gives out the tickets of realm, as the KDC of home knows it.
func ticketGranter(realm, home string) principal { return principal{"krbtgt/" + realm, home} }

func (p principal) String() string { return p.name + "@" + p.realm }

func (p principal) kerberosName() types.PrincipalName {
	if strings.HasPrefix(p.name, "krbtgt/") {
		return types.NewPrincipalName(nametype.KRB_NT_SRV_INST, p.name)
	}
	return types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, p.name)
}

// OnHost puts a host's name for the _HOST of a principal, as Hadoop does.
func OnHost(pattern, host string) string {
	return strings.Replace(pattern, "/_HOST", "/"+strings.ToLower(host), 1)
}

// CanonicalHost returns the name that DNS gives to a host's address, if that
// name leads back to it, or else host.
func CanonicalHost(ctx context.Context, host string) string {
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host) // without DNS the name stays
	for _, address := range addresses {
		names, _ := net.DefaultResolver.LookupAddr(ctx, address)
		for _, name := range names {
			name = strings.TrimSuffix(name, ".")
			if back, _ := net.DefaultResolver.LookupHost(ctx, name); slices.Contains(back, address) {
				return name
			}
		}
	}
	return host
}
