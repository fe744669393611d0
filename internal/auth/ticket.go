package auth

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// ticket is a ticket with what its owner knows about it.
type ticket struct {
	messages.Ticket
	key                    types.EncryptionKey
	start, end, renewUntil time.Time
}

func (t *ticket) valid() bool { return t != nil && time.Now().Before(t.end) }

// fresh reports whether a ticket has over a fifth of its life left.
func (t *ticket) fresh() bool { return t != nil && time.Now().Before(t.staleAt()) }

func (t *ticket) staleAt() time.Time { return t.end.Add(-t.end.Sub(t.start) / 5) }

func (l *Login) newRequest(kind int, service principal) messages.KDCReqFields {
	return messages.KDCReqFields{PVNO: iana.PVNO, MsgType: kind, ReqBody: messages.KDCReqBody{
		KDCOptions: types.NewKrbFlags(), CName: l.client.kerberosName(), Realm: service.realm, SName: service.kerberosName(),
		Till: time.Now().UTC().Add(l.realms.lifetime()), Nonce: rand.IntN(math.MaxInt32), EType: sessionKeyTypes(),
	}}
}

// accept reads the decrypted part of a KDC's reply.
func (l *Login) accept(request messages.KDCReqFields, reply messages.KDCRepFields, plain []byte) (*ticket, error) {
	var part messages.EncKDCRepPart
	if err := part.Unmarshal(plain); err != nil {
		return nil, err
	}
	if part.Nonce != request.ReqBody.Nonce {
		return nil, errors.New("the KDC's reply is to another request")
	}
	l.log.Debug("got a Kerberos ticket", "principal", l.String(), "service", part.SName.PrincipalNameString(), "until", part.EndTime.Format(time.RFC3339))
	// Only this copy of the name is protected.
	reply.Ticket.SName = part.SName
	return &ticket{Ticket: reply.Ticket, key: part.Key, start: time.Now(), end: part.EndTime, renewUntil: part.RenewTill}, nil
}

// obtain gets a service's ticket, by way of other realms' KDCs if need be.
func (l *Login) obtain(ctx context.Context, granting *ticket, service principal) (*ticket, error) {
	const maxRealms = 8
	realm := l.client.realm
	for range maxRealms {
		wanted := service
		if realm != service.realm {
			wanted = ticketGranter(service.realm, realm)
		}
		granted, err := l.present(ctx, granting, l.newRequest(msgtype.KRB_TGS_REQ, wanted))
		if errors.Is(err, ErrUnknownService) && wanted != service {
			return nil, Refusef("the realm %s has no trust with %s; log in to that realm, with a keytab of its own", realm, service.realm)
		} else if err != nil {
			return nil, err
		}
		next, isReferral := strings.CutPrefix(granted.SName.PrincipalNameString(), "krbtgt/")
		if !isReferral {
			return granted, nil
		}
		if realm == service.realm { // the KDC knows better where the service lives
			service.realm = next
		}
		granting, realm = granted, next
	}
	return nil, Refusef("the KDCs refer to each other more than %d times", maxRealms)
}

// renew exchanges a ticket-granting ticket for one that ends later.
func (l *Login) renew(ctx context.Context, granting *ticket) (*ticket, error) {
	request := l.newRequest(msgtype.KRB_TGS_REQ, ticketGranter(l.client.realm, l.client.realm))
	types.SetFlags(&request.ReqBody.KDCOptions, []int{flags.Renew, flags.Renewable})
	request.ReqBody.RTime = granting.renewUntil.UTC()
	return l.present(ctx, granting, request)
}

// present makes a request on the strength of a ticket-granting ticket.
func (l *Login) present(ctx context.Context, granting *ticket, request messages.KDCReqFields) (*ticket, error) {
	proof, err := l.prove(granting, request.ReqBody)
	if err != nil {
		return nil, err
	}
	request.PAData = types.PADataSequence{{PADataType: patype.PA_TGS_REQ, PADataValue: proof}}
	encoded, err := (&messages.TGSReq{KDCReqFields: request}).Marshal()
	if err != nil {
		return nil, err
	}
	answer, err := l.realms.ask(ctx, request.ReqBody.Realm, encoded)
	if err != nil {
		return nil, explain(err)
	}
	var reply messages.TGSRep
	if err := reply.Unmarshal(answer); err != nil {
		return nil, err
	}
	plain, err := decrypt(reply.EncPart, granting.key, keyusage.TGS_REP_ENCPART_SESSION_KEY)
	if err != nil {
		return nil, err
	}
	return l.accept(request, reply.KDCRepFields, plain)
}

// prove shows that the owner of a ticket wrote a request.
func (l *Login) prove(granting *ticket, body messages.KDCReqBody) ([]byte, error) {
	encoded, bodyErr := body.Marshal()
	kind, kindErr := crypto.GetEtype(granting.key.KeyType)
	authenticator, authenticatorErr := types.NewAuthenticator(l.client.realm, l.client.kerberosName())
	if err := errors.Join(bodyErr, kindErr, authenticatorErr); err != nil {
		return nil, Refusal{err}
	}
	sum, err := kind.GetChecksumHash(granting.key.KeyValue, encoded, keyusage.TGS_REQ_PA_TGS_REQ_AP_REQ_AUTHENTICATOR_CHKSUM)
	if err != nil {
		return nil, err
	}
	authenticator.Cksum = types.Checksum{CksumType: kind.GetHashID(), Checksum: sum}
	proof, err := messages.NewAPReq(granting.Ticket, granting.key, authenticator)
	if err != nil {
		return nil, err
	}
	return proof.Marshal()
}
