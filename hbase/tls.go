package hbase

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/keystore"
)

const (
	tlsEnabledKey = "hbase.client.netty.tls.enabled"
	tlsVerifyKey  = "hbase.client.netty.tls.verify.server.hostname"
	// A store's keys add .location and .password to these.
	trustStoreKey = "hbase.rpc.tls.truststore"
	keyStoreKey   = "hbase.rpc.tls.keystore"
)

// tlsSettings says whom we trust, and who we are.
type tlsSettings struct {
	authorities *x509.CertPool // nil is the system's
	identities  []tls.Certificate
	verifyName  bool
}

// loadTLS returns the settings for each host, or nil if TLS is off.
func loadTLS(config *conf.Config) (_ func(host string) *tls.Config, err error) {
	if !config.Bool(tlsEnabledKey, false) {
		return nil, nil
	}
	for _, key := range []string{"hbase.rpc.tls.clr", "hbase.rpc.tls.ocsp"} {
		if config.Bool(key, false) {
			return nil, fmt.Errorf("%s is set, and hbmr cannot check for revoked certificates; set it to false to go without", key)
		}
	}
	s := tlsSettings{verifyName: config.Bool(tlsVerifyKey, true)}
	if s.authorities, err = loadStore(config, trustStoreKey, keystore.Authorities); err != nil {
		return nil, err
	}
	if s.identities, err = loadStore(config, keyStoreKey, keystore.Identities); err != nil {
		return nil, err
	}
	return s.forHost, nil
}

// loadStore returns the zero T if the store is not configured.
func loadStore[T any](config *conf.Config, key string, decode func(store []byte, password string) (T, error)) (content T, err error) {
	path := config.Get(key+".location", "")
	if path == "" {
		return content, nil
	}
	store, err := os.ReadFile(path)
	if err != nil {
		return content, fmt.Errorf("%s.location: %w", key, err)
	}
	password, origin, err := findPassword(config, key+".password")
	if err != nil {
		return content, err
	}
	content, err = decode(store, password)
	if errors.Is(err, keystore.ErrPassword) {
		err = fmt.Errorf("%w; check %s", err, origin)
	}
	if err != nil {
		return content, fmt.Errorf("%s.location: read %s: %w", key, path, err)
	}
	return content, nil
}

func (s tlsSettings) forHost(host string) *tls.Config {
	return &tls.Config{
		ServerName:   host,
		Certificates: s.identities,
		// verify replaces the library's check, whose rule for names is not HBase's.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if err := s.verify(state.PeerCertificates, host); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		},
		DynamicRecordSizingDisabled: true,
	}
}

func (s tlsSettings) verify(chain []*x509.Certificate, host string) error {
	leaf, intermediates := *chain[0], x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: s.authorities, Intermediates: intermediates}); err != nil {
		return fmt.Errorf("its certificate, issued by %q, is not trusted (%w); check %s.location", leaf.Issuer, err, trustStoreKey)
	}
	// keytool adds no alternative names unless asked, and HBase then takes the common name.
	if len(leaf.DNSNames)+len(leaf.IPAddresses)+len(leaf.EmailAddresses)+len(leaf.URIs) == 0 {
		leaf.DNSNames = []string{leaf.Subject.CommonName}
	}
	if !s.verifyName || leaf.VerifyHostname(host) == nil {
		return nil
	}
	names := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	return fmt.Errorf("its certificate is for %q, not %s; reach it by such a name, or set %s to false", strings.Join(names, ", "), host, tlsVerifyKey)
}
