// Package auth logs in to Kerberos and proves that login to servers, by SASL.
// It leaves the framing of tokens to HBase's and Hadoop's protocols.
//
// It uses gokrb5's messages and key derivation, but not its client, which takes
// no context, hides the KDC's error codes and cannot encrypt a connection.
package auth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/conf"
)

// Mechanism is the client's side of one SASL handshake.
type Mechanism interface {
	// Step answers a challenge; the first is nil. After the last step the
	// response, unless it is nil, must still be sent.
	Step(challenge []byte) (response []byte, last bool, err error)
	// Layer returns what protects all later messages, or nil if nothing does.
	Layer() Layer
}

// Layer protects the messages of one connection. A Wrap may run beside an
// Unwrap, but not beside another Wrap.
type Layer interface {
	// Wrap appends to buffer the token for the concatenation of parts.
	Wrap(buffer []byte, parts ...[]byte) []byte
	// Unwrap checks the server's next token and returns its message, which lies
	// within it.
	Unwrap(token []byte) ([]byte, error)
}

// Refusal is a failure that no retry can mend, and whose text says what to do.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Refusef formats a [Refusal].
func Refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// Protection is a set of levels, with the bits of RFC 4752.
type Protection uint8

// The levels, weakest first.
const (
	Authentication Protection = 1 << iota
	Integrity
	Privacy
)

func protectionNames() []string { return []string{"authentication", "integrity", "privacy"} }

func (p Protection) String() string {
	var names []string
	for i, name := range protectionNames() {
		if p&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// Policy is the levels that a property accepts, the preferred one first.
type Policy struct {
	Key    string
	Levels []Protection
}

// ReadPolicy reads a comma list of levels. It has none if key is not set.
func ReadPolicy(config *conf.Config, key string) (Policy, error) {
	policy := Policy{Key: key}
	for _, name := range strings.FieldsFunc(strings.ToLower(config.Get(key, "")), isListSeparator) {
		i := slices.Index(protectionNames(), name)
		if i < 0 {
			return policy, fmt.Errorf("%s has %q; write authentication, integrity or privacy", key, name)
		}
		policy.Levels = append(policy.Levels, 1<<i)
	}
	return policy, nil
}

func isListSeparator(r rune) bool { return strings.ContainsRune(", \t\r\n", r) }

// choose takes the strongest offer if the policy names no level.
func (p Policy) choose(offered Protection) (Protection, error) {
	levels := p.Levels
	if len(levels) == 0 {
		levels = []Protection{Privacy, Integrity, Authentication}
	}
	var accepted Protection
	for _, level := range levels {
		if offered&level != 0 {
			return level, nil
		}
		accepted |= level
	}
	return 0, Refusef("its protection is %s, and our %s is %s; set that as the cluster has it", offered, p.Key, accepted)
}

// Enabled reads a property that is simple or kerberos.
func Enabled(config *conf.Config, key string, fallback bool) (bool, error) {
	switch method := strings.ToLower(config.Get(key, "")); method {
	case "":
		return fallback, nil
	case "simple", "kerberos":
		return method == "kerberos", nil
	default:
		return false, fmt.Errorf("%s is %q, and hbmr knows only simple and kerberos", key, method)
	}
}
