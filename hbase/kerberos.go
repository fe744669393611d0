package hbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/internal/rpc"
)

const (
	masterPrincipalKey = "hbase.master.kerberos.principal"
	serverPrincipalKey = "hbase.regionserver.kerberos.principal"
)

// logIn has the pool use Kerberos, if the configuration asks for it.
func (c *Client) logIn(ctx context.Context) error {
	if enabled, err := auth.HBaseEnabled(c.config); err != nil || !enabled {
		return err
	}
	policy, err := auth.ReadPolicy(c.config, "hbase.rpc.protection")
	if err != nil {
		return err
	}
	ctx, c.logOut = context.WithCancel(context.WithoutCancel(ctx))
	login, err := auth.NewLogin(ctx, c.config, c.log)
	if err != nil {
		c.logOut()
		return fmt.Errorf("HBase at %s needs Kerberos: %w", c, err)
	}
	c.pool.SASL = &rpc.SASL{
		AllowSimple: c.config.Bool("hbase.ipc.client.fallback-to-simple-auth-allowed", false),
		Start: func(ctx context.Context, host string, service rpc.Service) (auth.Mechanism, error) {
			return c.startGSSAPI(ctx, login, host, service, policy)
		},
	}
	return nil
}

// startGSSAPI takes a server's principal from the configuration, never from the
// server. It asks DNS only if the KDC does not know the name that we dialled.
func (c *Client) startGSSAPI(ctx context.Context, login *auth.Login, host string, service rpc.Service, policy auth.Policy) (auth.Mechanism, error) {
	key, other := serverPrincipalKey, masterPrincipalKey
	if service == rpc.MasterService || service == rpc.MasterRegistryService {
		key, other = other, key
	}
	pattern := cmp.Or(c.config.Get(key, ""), c.config.Get(other, ""), "hbase/_HOST")
	mechanism, err := login.GSSAPI(ctx, auth.OnHost(pattern, host), policy)
	if errors.Is(err, auth.ErrUnknownService) && strings.Contains(pattern, "/_HOST") {
		if canonical := auth.CanonicalHost(ctx, host); canonical != host {
			mechanism, err = login.GSSAPI(ctx, auth.OnHost(pattern, canonical), policy)
		}
	}
	if errors.Is(err, auth.ErrUnknownService) {
		err = fmt.Errorf("%w; check %s, and that this cluster uses Kerberos", err, key)
	}
	return mechanism, err
}
