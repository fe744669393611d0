package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/auth"
)

const (
	nameNodePrincipalKey = "dfs.namenode.kerberos.principal"
	nameNodePatternKey   = nameNodePrincipalKey + ".pattern"
	transferKey          = "dfs.data.transfer.protection"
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
	// A NameNode names its own principal. That must match pattern, if one is set,
	// or else be the configured one, which also adds the realm.
	pattern   *regexp.Regexp
	principal string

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
	transfer, transferErr := auth.ReadPolicy(config, transferKey)
	pattern, patternErr := principalPattern(config.Get(nameNodePatternKey, ""))
	ctx, logOut := context.WithCancel(context.Background())
	return &hdfsSecurity{
		logOut: logOut,
		login:  sync.OnceValues(func() (*auth.Login, error) { return auth.NewLogin(ctx, config, slog.New(slog.DiscardHandler)) }),
		policy: policy, allowSimple: config.Bool("ipc.client.fallback-to-simple-auth-allowed", false),
		pattern: pattern, principal: config.Get(nameNodePrincipalKey, ""),
		transfer: transfer, encrypted: config.Bool("dfs.encrypt.data.transfer", false),
	}, errors.Join(policyErr, transferErr, patternErr)
}

// principalPattern returns nil for no pattern.
func principalPattern(glob string) (*regexp.Regexp, error) {
	if glob == "" {
		return nil, nil
	}
	syntax := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\{`, "(", `\}`, ")", ",", "|", `\[`, "[", `\]`, "]")
	pattern, err := regexp.Compile("^(" + syntax.Replace(regexp.QuoteMeta(glob)) + ")$")
	if err != nil {
		return nil, fmt.Errorf("%s is not a glob pattern", nameNodePatternKey)
	}
	return pattern, nil
}

// start begins a handshake with the server on dialled, which calls itself service/host.
func (s *hdfsSecurity) start(ctx context.Context, dialled, service, host string) (auth.Mechanism, error) {
	login, err := s.login()
	if err != nil {
		return nil, err
	}
	claimed := service + "/" + host
	configured, realm, _ := strings.Cut(cmp.Or(s.principal, service+"/_HOST"), "@")
	is := func(host string) bool { return claimed == auth.OnHost(configured, host) }
	if s.pattern == nil && !is(dialled) && !is(auth.CanonicalHost(ctx, dialled)) {
		return nil, auth.Refusef("it calls itself %q, not %s; if that is right, allow it with %s", claimed, auth.OnHost(configured, dialled), nameNodePatternKey)
	}
	if realm != "" && strings.HasPrefix(configured, service+"/") {
		claimed += "@" + realm
	}
	if claimed = login.Complete(claimed); s.pattern != nil && !s.pattern.MatchString(claimed) {
		return nil, auth.Refusef("it calls itself %q, which %s does not allow", claimed, nameNodePatternKey)
	}
	return login.GSSAPI(ctx, claimed, s.policy)
}

func refusedConnection(address string, security *hdfsSecurity) error {
	if security != nil {
		return fmt.Errorf("NameNode %s does not admit this user; see its log and its hadoop-policy.xml", address)
	}
	return fmt.Errorf("NameNode %s refuses a client without a Kerberos login; give its site files with --conf, and run kinit or give a keytab", address)
}
