package storage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/auth"
)

const (
	nameNodePrincipalKey = "dfs.namenode.kerberos.principal"
	hadoopAuthKey        = "hadoop.security.authentication"
)

var errNoSecurity = auth.Refusef("it does not use Kerberos; set " + hadoopAuthKey + " to simple, or allow both with ipc.client.fallback-to-simple-auth-allowed")

// hdfsSecurity is how to reach an HDFS that uses Kerberos.
type hdfsSecurity struct {
	// login reads the credentials on first use, so that only a job that touches HDFS needs them.
	login       func() (*auth.Login, error)
	logOut      context.CancelFunc
	policy      auth.Policy
	allowSimple bool
	// As in Java, a NameNode names its own principal, which must match pattern.
	pattern *regexp.Regexp
	// The configured principal adds what the NameNode does not say: the realm.
	service, realm string

	transfer  auth.Policy
	encrypted bool // every DataNode demands privacy
}

// readHDFSSecurity returns nil for simple authentication. Where no property
// says, HDFS is taken to be like HBase.
func readHDFSSecurity(config *conf.Config) (*hdfsSecurity, error) {
	likeHBase, _ := auth.HBaseEnabled(config) // a bad value is for HBase's client to report
	if enabled, err := auth.Enabled(config, hadoopAuthKey, likeHBase); err != nil || !enabled {
		return nil, err
	}
	policy, policyErr := auth.ReadPolicy(config, "hadoop.rpc.protection")
	transfer, transferErr := auth.ReadPolicy(config, "dfs.data.transfer.protection")
	glob := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\{`, "(", `\}`, ")", ",", "|", `\[`, "[", `\]`, "]")
	pattern, err := regexp.Compile("^(" + glob.Replace(regexp.QuoteMeta(config.Get(nameNodePrincipalKey+".pattern", "*"))) + ")$")
	if err != nil {
		return nil, fmt.Errorf("%s.pattern is not a glob pattern", nameNodePrincipalKey)
	}
	name, realm, _ := strings.Cut(config.Get(nameNodePrincipalKey, ""), "@")
	service, _, _ := strings.Cut(name, "/")
	ctx, logOut := context.WithCancel(context.Background())
	return &hdfsSecurity{
		logOut: logOut,
		login:  sync.OnceValues(func() (*auth.Login, error) { return auth.NewLogin(ctx, config, slog.New(slog.DiscardHandler)) }),
		policy: policy, allowSimple: config.Bool("ipc.client.fallback-to-simple-auth-allowed", false),
		pattern: pattern, service: service, realm: realm,
		transfer: transfer, encrypted: config.Bool("dfs.encrypt.data.transfer", false),
	}, errors.Join(policyErr, transferErr)
}

// apply has the library name our principal and protect its blocks. It does not
// learn of Kerberos: see [hdfsSecurity.authenticate].
func (s *hdfsSecurity) apply(options *hdfs.ClientOptions) error {
	login, err := s.login()
	if err != nil {
		return err
	}
	options.User = login.String()
	if s.encrypted {
		options.DataTransferProtection = auth.Privacy.String()
	} else if len(s.transfer.Levels) > 0 { // the library takes a DataNode's best offer from this level up
		options.DataTransferProtection, options.SkipSaslForPrivilegedDatanodePorts = slices.Min(s.transfer.Levels).String(), true
	}
	return nil
}

func (s *hdfsSecurity) start(ctx context.Context, service, host string) (auth.Mechanism, error) {
	login, err := s.login()
	if err != nil {
		return nil, err
	}
	principal := service + "/" + host
	if service == s.service && s.realm != "" {
		principal += "@" + s.realm
	}
	if principal = login.Complete(principal); !s.pattern.MatchString(principal) {
		return nil, auth.Refusef("it calls itself %q, which %s.pattern does not allow", principal, nameNodePrincipalKey)
	}
	return login.GSSAPI(ctx, principal, s.policy)
}

func refusedConnection(address string, security *hdfsSecurity) error {
	if security != nil {
		return fmt.Errorf("NameNode %s does not admit this user; see its log and its hadoop-policy.xml", address)
	}
	return fmt.Errorf("NameNode %s refuses a client without a Kerberos login; give its site files with --conf, and run kinit or give a keytab", address)
}

// homeOf returns the folder in which a store's relative paths start.
func homeOf(s store) (string, error) {
	user := conf.HadoopUser()
	if store, isHDFS := s.(*hdfsStore); isHDFS && store.settings.security != nil {
		login, err := store.settings.security.login()
		if err != nil {
			return "", fmt.Errorf("a relative path starts in the user's home on %s: %w", s.url(), err)
		}
		user = login.ShortName()
	}
	return "/user/" + user, nil
}

// unprotectedConn goes to a secured DataNode without SASL, which is right on a
// privileged port. Elsewhere the DataNode hangs up without a word.
type unprotectedConn struct {
	net.Conn
	answered bool
}

func (c *unprotectedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.answered = c.answered || n > 0; err != nil && !c.answered {
		err = fmt.Errorf("%w; if the cluster sets dfs.data.transfer.protection, set it here too", err)
	}
	return n, err
}
