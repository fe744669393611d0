package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/auth"
)

// loginFlags say who we are to a cluster that uses Kerberos.
type loginFlags struct{ keytab, principal string }

func (f *loginFlags) register(flags *pflag.FlagSet, prefix, cluster string) {
	nameFlag(flags, &f.keytab, prefix+"keytab", "log in to "+cluster+" with this Kerberos keytab (`FILE`)")
	nameFlag(flags, &f.principal, prefix+"principal", "the `PRINCIPAL` for "+cluster+", if the keytab has several")
}

func (f *loginFlags) apply(config *conf.Config) {
	if f.keytab != "" {
		config.Set(auth.KeytabKey, f.keytab)
	}
	if f.keytab != "" || f.principal != "" { // a configured principal belongs to the configured keytab
		config.Set(auth.PrincipalKey, f.principal)
	}
}

// shareLogin gives our login to a peer whose files ask for Kerberos and name none.
func shareLogin(local, peer *conf.Config) {
	if strings.EqualFold(peer.Get(auth.HBaseKey, ""), "kerberos") && peer.Get(auth.KeytabKey, peer.Get(auth.PrincipalKey, "")) == "" {
		peer.Set(auth.KeytabKey, local.Get(auth.KeytabKey, ""))
		peer.Set(auth.PrincipalKey, local.Get(auth.PrincipalKey, ""))
	}
}
