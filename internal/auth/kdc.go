package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
)

const (
	// kdcTimeout is how long one KDC gets before the next is asked.
	kdcTimeout  = 3 * time.Second
	maxKDCReply = 1 << 20
	// maxSkew is what KDCs and servers allow by default.
	maxSkew = 5 * time.Minute
)

// ask returns a KDC's reply, or its [messages.KRBError]. UDP comes second, for
// old KDCs, since a ticket with many groups does not fit a datagram.
func (p *profile) ask(ctx context.Context, realm string, request []byte) ([]byte, error) {
	addresses, err := p.kdcs(ctx, realm)
	if err != nil {
		return nil, err
	}
	var first error
	for _, network := range []string{"tcp", "udp"} {
		for _, address := range addresses {
			reply, err := exchange(ctx, network, address, request)
			if err != nil {
				first = cmp.Or(first, err)
				continue
			}
			var refusal messages.KRBError
			if refused := refusal.Unmarshal(reply) == nil; !refused {
				return reply, nil
			}
			if refusal.ErrorCode != errorcode.KDC_ERR_SVC_UNAVAILABLE {
				return nil, refusal
			}
			first = cmp.Or(first, errors.New(address+" is out of service"))
		}
	}
	return nil, fmt.Errorf("no KDC of %s answers, as %s names them: %w", realm, p.files, first)
}

func (p *profile) kdcs(ctx context.Context, realm string) (addresses []string, _ error) {
	for _, value := range p.values["realms "+realm+" kdc"] {
		address := strings.TrimPrefix(strings.TrimPrefix(strings.Fields(value + " .")[0], "tcp/"), "udp/")
		if strings.Contains(address, "://") { // a proxy
			continue
		}
		if _, _, err := net.SplitHostPort(address); err != nil {
			address += ":88"
		}
		addresses = append(addresses, address)
	}
	if len(addresses) == 0 && p.asksDNS() {
		_, records, err := net.DefaultResolver.LookupSRV(ctx, "kerberos", "tcp", realm+".")
		if failure, found := errors.AsType[*net.DNSError](err); found && !failure.IsNotFound {
			return nil, fmt.Errorf("%s names no KDC of %s, and DNS failed: %w", p.files, realm, err)
		}
		for _, record := range records {
			addresses = append(addresses, net.JoinHostPort(record.Target, strconv.Itoa(int(record.Port))))
		}
	}
	if len(addresses) == 0 {
		return nil, Refusef("%s names no KDC of the realm %s; set KRB5_CONFIG to the site's krb5.conf", p.files, realm)
	}
	return addresses, nil
}

func exchange(ctx context.Context, network, address string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()
	if network == "udp" {
		if _, err := socket.Write(request); err != nil {
			return nil, err
		}
		reply := make([]byte, 1<<16)
		n, err := socket.Read(reply)
		return reply[:n], err
	}
	if _, err := socket.Write(AppendFrame(nil, request)); err != nil {
		return nil, err
	}
	return ReadFrame(socket, maxKDCReply)
}

// checkClock compares a KDC's time with ours.
func checkClock(theirs time.Time) error {
	if time.Since(theirs).Abs() <= maxSkew {
		return nil
	}
	return skewed(theirs)
}

func skewed(theirs time.Time) error {
	return Refusef("clock skew: this machine's clock differs from the KDC's by %s; set the clocks, as with NTP", time.Since(theirs).Abs().Round(time.Second))
}

// explain words the refusals that any request can meet. Other errors pass.
func explain(err error) error {
	refusal, found := errors.AsType[messages.KRBError](err)
	if !found {
		return err
	}
	// A wrong clock also shows as a ticket that is never, not yet or no longer valid.
	switch refusal.ErrorCode {
	case errorcode.KRB_AP_ERR_SKEW:
		return skewed(refusal.STime)
	case errorcode.KDC_ERR_NEVER_VALID, errorcode.KRB_AP_ERR_TKT_NYV, errorcode.KRB_AP_ERR_TKT_EXPIRED, errorcode.KDC_ERR_PREAUTH_FAILED:
		if err := checkClock(refusal.STime); err != nil {
			return err
		}
	}
	switch refusal.ErrorCode {
	case errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN:
		return Refusef("the KDC does not know that principal")
	case errorcode.KDC_ERR_PREAUTH_FAILED, errorcode.KRB_AP_ERR_BAD_INTEGRITY:
		return errWrongKey
	case errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN:
		return ErrUnknownService
	case errorcode.KDC_ERR_ETYPE_NOSUPP:
		return Refusef("the KDC shares no encryption type with us; principals need AES keys")
	}
	return Refusef("the KDC refuses: %s", strings.Join(strings.Fields(errorcode.Lookup(refusal.ErrorCode)+" "+refusal.EText), " "))
}

var (
	errWrongKey = Refusef("the KDC has another key; get a current keytab or ticket")
	// ErrUnknownService is wrapped by the error for a service that has no principal.
	ErrUnknownService = Refusef("the KDC does not know that service")
)
