package auth

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// GSSAPI returns a handshake with a service, named as SERVICE/HOST[@REALM], in
// which each side proves who it is.
func (l *Login) GSSAPI(ctx context.Context, service string, policy Policy) (Mechanism, error) {
	granted, err := l.serviceTicket(ctx, l.realms.service(service, l.client.realm))
	if err != nil {
		return nil, err
	}
	return &handshake{client: l.client, ticket: granted, policy: policy}, nil
}

// handshake follows RFC 4752.
type handshake struct {
	client principal
	ticket *ticket
	policy Policy

	steps int
	sent  types.Authenticator
	layer *wrapper
	level Protection
}

func (h *handshake) Step(challenge []byte) (response []byte, last bool, err error) {
	switch h.steps++; h.steps {
	case 1:
		response, err = h.introduce()
		return response, false, err
	case 2:
		if err := h.checkReply(challenge); err != nil {
			return nil, false, Refusef("it did not prove that it holds the key of our ticket: %w", err)
		}
		return []byte{}, false, nil
	}
	response, err = h.chooseProtection(challenge)
	return response, true, err
}

func (h *handshake) Layer() Layer {
	if h.level == Authentication {
		return nil
	}
	return h.layer
}

// introduce returns the first token of RFC 4121, section 4.1.
func (h *handshake) introduce() (_ []byte, err error) {
	if h.sent, err = types.NewAuthenticator(h.client.realm, h.client.kerberosName()); err != nil {
		return nil, err
	}
	// A key of its own keeps one connection's messages out of another.
	if err := h.sent.GenerateSeqNumberAndSubKey(h.ticket.key.KeyType, len(h.ticket.key.KeyValue)); err != nil {
		return nil, err
	}
	const bindingsSize = 16 // left zero, for none
	wishes := binary.LittleEndian.AppendUint32(nil, bindingsSize)
	wishes = binary.LittleEndian.AppendUint32(append(wishes, make([]byte, bindingsSize)...),
		gssapi.ContextFlagMutual|gssapi.ContextFlagReplay|gssapi.ContextFlagSequence|gssapi.ContextFlagConf|gssapi.ContextFlagInteg)
	h.sent.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: wishes}

	request, err := messages.NewAPReq(h.ticket.Ticket, h.ticket.key, h.sent)
	if err != nil {
		return nil, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	encoded, requestErr := request.Marshal()
	mechanism, mechanismErr := asn1.Marshal(gssapi.OIDKRB5.OID())
	return asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte{1, 0}, encoded), 0), errors.Join(requestErr, mechanismErr)
}

func (h *handshake) checkReply(challenge []byte) error {
	var token spnego.KRB5Token
	if err := token.Unmarshal(challenge); err != nil {
		return err
	}
	if token.IsKRBError() {
		return token.KRBError
	}
	plain, err := decrypt(token.APRep.EncPart, h.ticket.key, keyusage.AP_REP_ENCPART)
	if err != nil {
		return err
	}
	var reply messages.EncAPRepPart
	if err := reply.Unmarshal(plain); err != nil {
		return err
	}
	if reply.CTime.Unix() != h.sent.CTime.Unix() || reply.Cusec != h.sent.Cusec {
		return errors.New("its reply is to another request")
	}
	key, theirs := h.sent.SubKey, len(reply.Subkey.KeyValue) > 0
	if theirs {
		key = reply.Subkey
	}
	h.layer, err = newWrapper(key, theirs, uint64(h.sent.SeqNumber), uint64(uint32(reply.SequenceNumber)))
	return err
}

func (h *handshake) chooseProtection(challenge []byte) ([]byte, error) {
	offer, err := h.layer.Unwrap(challenge)
	if err != nil {
		return nil, err
	}
	if len(offer) != 4 {
		return nil, fmt.Errorf("its offer of protection has %d bytes, not 4", len(offer))
	}
	if h.level, err = h.policy.choose(Protection(offer[0])); err != nil {
		return nil, err
	}
	choice := []byte{byte(h.level), 0xFF, 0xFF, 0xFF} // and the largest token that we take
	if h.level == Authentication {
		clear(choice[1:])
	}
	response := h.layer.Wrap(nil, choice)
	h.layer.sealed = h.level == Privacy
	return response, nil
}

// decrypt guards gokrb5, which slices a ciphertext without looking at its length.
func decrypt(data types.EncryptedData, key types.EncryptionKey, usage uint32) ([]byte, error) {
	const shortest = 40 // a confounder and the longest checksum
	if len(data.Cipher) < shortest {
		return nil, errors.New("the encrypted part is cut short")
	}
	return crypto.DecryptEncPart(data, key, usage)
}
