package auth

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/wait"
)

// The properties that say whether HBase uses Kerberos, and who we are. Without
// a keytab, the ticket cache tells.
const (
	HBaseKey     = "hbase.security.authentication"
	KeytabKey    = "hbase.client.keytab.file"
	PrincipalKey = "hbase.client.keytab.principal"
)

// HBaseEnabled reports whether HBase is reached with Kerberos. Where no
// property says, it is if a login was named.
func HBaseEnabled(config *conf.Config) (bool, error) {
	return Enabled(config, HBaseKey, config.Get(KeytabKey, config.Get(PrincipalKey, "")) != "")
}

// Login is a Kerberos identity, which gets new tickets before the old ones
// expire. It is safe for concurrent use.
type Login struct {
	log           *slog.Logger
	realms        *profile
	client        principal
	keytab, cache string // one is set

	turn     chan struct{} // a lock on what follows, which a context can stop waiting for
	granting *ticket
	services map[principal]*ticket
}

// NewLogin finds the credentials. It asks no KDC yet, and renews a cached
// ticket until ctx ends.
func NewLogin(ctx context.Context, config *conf.Config, log *slog.Logger) (*Login, error) {
	realms, err := loadProfile()
	if err != nil {
		return nil, Refusal{err}
	}
	l := &Login{realms: realms, log: log, keytab: config.Get(KeytabKey, ""), turn: make(chan struct{}, 1), services: map[principal]*ticket{}}
	name := config.Get(PrincipalKey, "")
	if strings.Contains(name, "/_HOST") {
		host, err := os.Hostname()
		if err != nil {
			return nil, err
		}
		name = OnHost(name, CanonicalHost(ctx, host))
	}
	wish := parsePrincipal(name)
	if l.keytab != "" {
		l.client, err = keytabOwner(l.keytab, wish)
		return l, err
	}
	if l.cache, err = findCache(realms); err != nil {
		return nil, err
	}
	if l.client, l.granting, err = readCache(l.cache); err != nil {
		return nil, err
	}
	if !wish.fits(l.client) {
		return nil, Refusef("the ticket cache %s is that of %s, not of %s; run kinit, or give --keytab", l.cache, l.client, name)
	}
	go l.keepRenewing(ctx, l.granting)
	return l, nil
}

// String returns the principal.
func (l *Login) String() string { return l.client.String() }

// ShortName returns the user that Hadoop's default rule makes of the principal.
func (l *Login) ShortName() string {
	name, _, _ := strings.Cut(l.client.name, "/")
	return name
}

// Complete adds the realm to a service's principal that lacks it.
func (l *Login) Complete(service string) string {
	return l.realms.service(service, l.client.realm).String()
}

// locked runs work while no other caller asks a KDC, so that a job's many
// connections share one ticket.
func (l *Login) locked(ctx context.Context, work func() error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		return work()
	case <-ctx.Done():
		return fmt.Errorf("wait for the KDC: %w", context.Cause(ctx))
	}
}

func (l *Login) serviceTicket(ctx context.Context, service principal) (granted *ticket, err error) {
	err = l.locked(ctx, func() error {
		if granted = l.services[service]; granted.fresh() {
			return nil
		}
		newer, err := l.replace(ctx, service)
		if err == nil {
			granted, l.services[service] = newer, newer
		} else if granted.valid() { // the old one bridges a KDC's outage
			err = nil
		}
		return err
	})
	return granted, err
}

func (l *Login) replace(ctx context.Context, service principal) (*ticket, error) {
	if err := l.refresh(ctx); err != nil {
		return nil, err
	}
	granted, err := l.obtain(ctx, l.granting, service)
	if err != nil {
		return nil, fmt.Errorf("get a ticket for %s as %s: %w", service, l.client, err)
	}
	return granted, nil
}

// refresh replaces a stale ticket-granting ticket. It fails only if none is valid.
func (l *Login) refresh(ctx context.Context) error {
	if l.granting.fresh() {
		return nil
	}
	if l.keytab != "" {
		newer, err := l.logIn(ctx)
		if err == nil {
			l.granting = newer
		} else if !l.granting.valid() {
			return err
		}
		return nil
	}
	// The file may be half written, or another user's by now.
	if owner, newer, err := readCache(l.cache); err == nil && owner == l.client && newer.end.After(l.granting.end) {
		l.granting = newer
	}
	if !l.granting.valid() {
		return Refusef("the ticket of %s in %s expired at %s; run kinit, or give --keytab, with which hbmr logs in again by itself",
			l.client, l.cache, l.granting.end.UTC().Format(time.RFC3339))
	}
	if !l.granting.fresh() && l.granting.renewUntil.After(l.granting.end) {
		if newer, err := l.renew(ctx, l.granting); err == nil {
			l.granting = newer
		}
	}
	return nil
}

// keepRenewing acts in time even while nobody connects, since a ticket that has
// expired cannot be renewed. It leaves the user's cache as it is.
func (l *Login) keepRenewing(ctx context.Context, current *ticket) {
	for {
		pause := max(time.Until(current.staleAt()), time.Until(current.end)/4, time.Second)
		if !current.valid() { // until cron brings another
			pause = time.Minute
		}
		if wait.Sleep(ctx, pause) != nil {
			return
		}
		_ = l.locked(ctx, func() error { // the next connection reports a failure
			defer func() { current = l.granting }()
			return l.refresh(ctx)
		})
	}
}
