// Package keystore reads Java's stores of certificates, keys and passwords.
// No error holds a password or a key.
//
// A store's format is told by its first bytes, not by its stated type: Java
// also reads PKCS#12 under the type JKS, and keytool writes it under any name.
package keystore

import (
	"bytes"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"unicode/utf16"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// ErrPassword means that a store does not open with the password given.
var ErrPassword = errors.New("wrong password")

var errNoKey = errors.New("it holds no private key")

type format int

const (
	pemFormat format = iota
	jksFormat
	pkcs12Format
)

func formatOf(store []byte) (format, error) {
	switch {
	case bytes.HasPrefix(store, []byte("\xFE\xED\xFE\xED")):
		return jksFormat, nil
	case len(store) > 1 && store[0] == 0x30 && store[1] >= 0x80: // a long ASN.1 sequence
		return pkcs12Format, nil
	case bytes.Contains(store, []byte("-----BEGIN ")):
		return pemFormat, nil
	}
	return 0, errors.New("it is not PEM, PKCS#12 or JKS")
}

// Authorities returns the certificates that a trust store trusts.
func Authorities(store []byte, password string) (*x509.CertPool, error) {
	kind, err := formatOf(store)
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	switch kind {
	case pemFormat:
		certificates, err = pemAuthorities(store)
	case jksFormat:
		certificates, err = jksAuthorities(store, password)
	case pkcs12Format:
		certificates, err = pkcs12Authorities(store, password)
	}
	if err != nil {
		return nil, err
	}
	if len(certificates) == 0 {
		return nil, errors.New("it holds no trusted certificate")
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// Identities returns a key store's private keys, each with its chain.
func Identities(store []byte, password string) ([]tls.Certificate, error) {
	kind, err := formatOf(store)
	if err != nil {
		return nil, err
	}
	var identity tls.Certificate
	switch kind {
	case jksFormat:
		return jksIdentities(store, password)
	case pemFormat:
		identity, err = pemIdentity(store)
	case pkcs12Format:
		identity, err = pkcs12Identity(store, password)
	}
	return []tls.Certificate{identity}, err
}

func pemAuthorities(store []byte) ([]*x509.Certificate, error) {
	var encoded []byte
	for block, rest := pem.Decode(store); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			encoded = append(encoded, block.Bytes...)
		}
	}
	return x509.ParseCertificates(encoded)
}

func pemIdentity(store []byte) (tls.Certificate, error) {
	if bytes.Contains(store, []byte("BEGIN ENCRYPTED")) || bytes.Contains(store, []byte("Proc-Type: 4,ENCRYPTED")) {
		return tls.Certificate{}, errors.New("hbmr cannot read an encrypted PEM key; convert it with 'openssl pkcs12 -export'")
	}
	if !bytes.Contains(store, []byte("PRIVATE KEY-----")) {
		return tls.Certificate{}, errNoKey
	}
	return tls.X509KeyPair(store, store)
}

func pkcs12Authorities(store []byte, password string) ([]*x509.Certificate, error) {
	// One file may serve as both stores.
	if _, _, authorities, err := pkcs12.DecodeChain(store, password); err == nil {
		return authorities, nil
	}
	authorities, err := pkcs12.DecodeTrustStore(store, password)
	return authorities, pkcs12Error(err)
}

func pkcs12Identity(store []byte, password string) (tls.Certificate, error) {
	key, leaf, chain, err := pkcs12.DecodeChain(store, password)
	if err != nil {
		return tls.Certificate{}, pkcs12Error(err)
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
	// The rest are all of the store's certificates, and a server takes only a chain.
	child := leaf
	for _, certificate := range chain {
		if !certificate.Equal(child) && bytes.Equal(child.RawIssuer, certificate.RawSubject) {
			identity.Certificate, child = append(identity.Certificate, certificate.Raw), certificate
		}
	}
	return identity, nil
}

func pkcs12Error(err error) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return ErrPassword
	}
	return err
}

// opensWith checks the digest that ends a JKS or JCEKS file. It cannot tell a
// wrong password from damage.
func opensWith(store []byte, password string) bool {
	var signed []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		signed = binary.BigEndian.AppendUint16(signed, unit)
	}
	end := max(len(store)-sha1.Size, 0)
	sum := sha1.Sum(slices.Concat(signed, []byte("Mighty Aphrodite"), store[:end]))
	return bytes.Equal(sum[:], store[end:])
}

func openJKS(store []byte, password string) (jks.KeyStore, error) {
	entries := jks.New(jks.WithOrderedAliases())
	// The library would check the digest only after trusting the file's lengths.
	if !opensWith(store, password) {
		return entries, ErrPassword
	}
	return entries, entries.Load(bytes.NewReader(store), []byte(password))
}

func jksAuthorities(store []byte, password string) ([]*x509.Certificate, error) {
	entries, err := openJKS(store, password)
	if err != nil {
		return nil, err
	}
	var encoded []byte
	for _, alias := range entries.Aliases() {
		if entries.IsTrustedCertificateEntry(alias) {
			entry, err := entries.GetTrustedCertificateEntry(alias)
			if err != nil {
				return nil, err
			}
			encoded = append(encoded, entry.Certificate.Content...)
		}
	}
	return x509.ParseCertificates(encoded)
}

func jksIdentities(store []byte, password string) ([]tls.Certificate, error) {
	entries, err := openJKS(store, password)
	if err != nil {
		return nil, err
	}
	var identities []tls.Certificate
	for _, alias := range entries.Aliases() {
		if !entries.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := entries.GetPrivateKeyEntry(alias, []byte(password))
		if err != nil {
			return nil, fmt.Errorf("the key %q must have the store's password: %w", alias, err)
		}
		var identity tls.Certificate
		if identity.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey); err != nil {
			return nil, fmt.Errorf("the key %q: %w", alias, err)
		}
		for _, certificate := range entry.CertificateChain {
			identity.Certificate = append(identity.Certificate, certificate.Content)
		}
		identities = append(identities, identity)
	}
	if len(identities) == 0 {
		return nil, errNoKey
	}
	return identities, nil
}
