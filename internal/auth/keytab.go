package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// longTermKey is an entry of a keytab.
type longTermKey struct {
	types.EncryptionKey
	owner   principal
	version uint32
}

// readSecrets passes a file's content to one of gokrb5's parsers. Their errors
// stay here, since they quote that content, and they panic at a cut file.
func readSecrets(path, kind string, parse func([]byte) error) (err error) {
	const maxSize = 16 << 20
	file, err := os.Open(path)
	if err != nil {
		return Refusef("read the %s: %w", kind, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSize))
	if err != nil {
		return Refusef("read the %s: %w", kind, err)
	}
	defer func() {
		if recover() != nil || err != nil {
			err = Refusef("%s is not a %s, or is damaged", path, kind)
		}
	}()
	return parse(slices.Clip(content))
}

// readKeytab returns the keys that we can use, newest first and then best first.
func readKeytab(path string) ([]longTermKey, error) {
	var table keytab.Keytab
	if err := readSecrets(path, "keytab", table.Unmarshal); err != nil {
		return nil, err
	}
	usable := append(sessionKeyTypes(), etypeID.RC4_HMAC)
	var keys []longTermKey
	for _, entry := range table.Entries {
		if slices.Contains(usable, entry.Key.KeyType) {
			keys = append(keys, longTermKey{entry.Key, principal{strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm}, entry.KVNO})
		}
	}
	if len(keys) == 0 {
		return nil, Refusef("the keytab %s has no AES or RC4 key; get a current one", path)
	}
	slices.SortStableFunc(keys, func(a, b longTermKey) int {
		return cmp.Or(cmp.Compare(b.version, a.version), cmp.Compare(slices.Index(usable, a.KeyType), slices.Index(usable, b.KeyType)))
	})
	return keys, nil
}

// keytabOwner returns the one principal in a keytab that fits the user's wish,
// in which the name or the realm may be empty.
func keytabOwner(path string, wish principal) (principal, error) {
	keys, err := readKeytab(path)
	if err != nil {
		return principal{}, err
	}
	var all, fitting []principal
	for _, key := range keys {
		if !slices.Contains(all, key.owner) {
			if all = append(all, key.owner); wish.fits(key.owner) {
				fitting = append(fitting, key.owner)
			}
		}
	}
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case len(fitting) == 0:
		return principal{}, Refusef("the keytab %s has no key of %s, only of %v; correct the principal", path, strings.TrimSuffix(wish.String(), "@"), all)
	}
	return principal{}, Refusef("the keytab %s has the keys of %v; name one as the principal", path, fitting)
}

func (p principal) fits(other principal) bool {
	return principal{cmp.Or(p.name, other.name), cmp.Or(p.realm, other.realm)} == other
}

// logIn gets a ticket-granting ticket. It reads the keytab each time, since keys rotate.
func (l *Login) logIn(ctx context.Context) (*ticket, error) {
	keys, err := readKeytab(l.keytab)
	if err != nil {
		return nil, err
	}
	granting, err := l.logInWith(ctx, slices.DeleteFunc(keys, func(key longTermKey) bool { return key.owner != l.client }))
	if err != nil {
		return nil, fmt.Errorf("log in as %s with the keytab %s: %w", l.client, l.keytab, explain(err))
	}
	return granting, nil
}

func (l *Login) logInWith(ctx context.Context, keys []longTermKey) (*ticket, error) {
	request := l.newRequest(msgtype.KRB_AS_REQ, ticketGranter(l.client.realm, l.client.realm))
	// The KDC encrypts its reply with the first type that it has, so the keytab's go first.
	for _, key := range slices.Backward(keys) {
		others := slices.DeleteFunc(request.ReqBody.EType, func(kind int32) bool { return kind == key.KeyType })
		request.ReqBody.EType = slices.Insert(others, 0, key.KeyType)
	}
	reply, err := l.askInitial(ctx, request)
	if demand, found := errors.AsType[messages.KRBError](err); found && demand.ErrorCode == errorcode.KDC_ERR_PREAUTH_REQUIRED {
		// One try only: wrong keys count towards locking the account.
		if request.PAData, err = preauthenticate(keys, demand); err == nil {
			reply, err = l.askInitial(ctx, request)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, key := range keys { // a keytab's version numbers are often wrong
		if key.KeyType != reply.EncPart.EType {
			continue
		}
		if plain, err := decrypt(reply.EncPart, key.EncryptionKey, keyusage.AS_REP_ENCPART); err == nil {
			return l.accept(request, reply.KDCRepFields, plain)
		}
	}
	return nil, errWrongKey
}

func (l *Login) askInitial(ctx context.Context, request messages.KDCReqFields) (reply messages.ASRep, err error) {
	encoded, err := (&messages.ASReq{KDCReqFields: request}).Marshal()
	if err != nil {
		return reply, err
	}
	answer, err := l.realms.ask(ctx, l.client.realm, encoded)
	if err != nil {
		return reply, err
	}
	err = reply.Unmarshal(answer)
	return reply, err
}

// preauthenticate encrypts the time with the first key of a type that the KDC names.
func preauthenticate(keys []longTermKey, demand messages.KRBError) (types.PADataSequence, error) {
	if err := checkClock(demand.STime); err != nil {
		return nil, err
	}
	var hints types.PADataSequence
	var named []int32
	_ = hints.Unmarshal(demand.EData) // without hints any key may do
	for _, hint := range hints {
		entries, _ := hint.GetETypeInfo2() // none in other hints
		for _, entry := range entries {
			named = append(named, entry.EType)
		}
	}
	i := slices.IndexFunc(keys, func(key longTermKey) bool { return named == nil || slices.Contains(named, key.KeyType) })
	if i < 0 {
		return nil, errWrongKey
	}
	now, err := types.GetPAEncTSEncAsnMarshalled()
	if err != nil {
		return nil, err
	}
	encrypted, err := crypto.GetEncryptedData(now, keys[i].EncryptionKey, keyusage.AS_REQ_PA_ENC_TIMESTAMP, 0)
	if err != nil {
		return nil, err
	}
	encoded, err := encrypted.Marshal()
	return types.PADataSequence{{PADataType: patype.PA_ENC_TIMESTAMP, PADataValue: encoded}}, err
}
