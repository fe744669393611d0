package auth

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
	"pgregory.net/rapid"
)

type fataler interface{ Fatal(...any) }

func must(t fataler, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// testWrappers returns a client's wrapper and its mirror image.
func testWrappers(t fataler, keyType int32, sealed bool) (key types.EncryptionKey, client, server *wrapper) {
	key = types.EncryptionKey{KeyType: keyType, KeyValue: []byte("0123456789abcdefFEDCBA9876543210")}
	if keyType == etypeID.AES128_CTS_HMAC_SHA1_96 || keyType == etypeID.AES128_CTS_HMAC_SHA256_128 {
		key.KeyValue = key.KeyValue[:16]
	}
	client, err := newWrapper(key, false, 7, 9)
	must(t, err)
	server, err = newWrapper(key, false, 7, 9)
	must(t, err)
	server.in, server.out = server.out, server.in
	client.sealed, server.sealed = sealed, sealed
	return key, client, server
}

// Real servers judge one key type; gokrb5's own, slow, code judges them all.
func TestTokensAgreeWithGokrb5(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sealed := rapid.Bool().Draw(t, "sealed")
		key, w, _ := testWrappers(t, rapid.SampledFrom(sessionKeyTypes()).Draw(t, "type"), sealed)
		kind, err := crypto.GetEtype(key.KeyType)
		must(t, err)
		message := rapid.SliceOfN(rapid.Byte(), 1, 70).Draw(t, "message")
		cut := rapid.IntRange(0, len(message)).Draw(t, "cut")
		ours := w.Wrap([]byte("kept"), message[:cut], message[cut:])[len("kept"):]

		var theirs []byte
		if sealed {
			plain, err := kind.DecryptMessage(key.KeyValue, ours[headerSize:], keyusage.GSSAPI_INITIATOR_SEAL)
			if err != nil || !bytes.Equal(plain, slices.Concat(message, ours[:headerSize])) {
				t.Fatalf("our token holds %x, %v", plain, err)
			}
			filler := rapid.Byte().Draw(t, "filler")
			header := binary.BigEndian.AppendUint64([]byte{5, 4, 3, 0xFF, 0, filler, 0, 0}, 9)
			_, encrypted, err := kind.EncryptMessage(key.KeyValue, slices.Concat(message, make([]byte, filler), header), keyusage.GSSAPI_ACCEPTOR_SEAL)
			must(t, err)
			theirs = slices.Concat(header, encrypted)
		} else {
			var token gssapi.WrapToken
			must(t, token.Unmarshal(ours, false))
			if _, err := token.Verify(key, keyusage.GSSAPI_INITIATOR_SEAL); err != nil || !bytes.Equal(token.Payload, message) || token.SndSeqNum != 7 {
				t.Fatalf("our token is %+v, %v", token, err)
			}
			token = gssapi.WrapToken{Flags: 1, EC: token.EC, SndSeqNum: 9, Payload: message}
			must(t, token.SetCheckSum(key, keyusage.GSSAPI_ACCEPTOR_SEAL))
			theirs, err = token.Marshal()
			must(t, err)
		}
		body := theirs[headerSize:]
		rotation := rapid.IntRange(0, len(body)).Draw(t, "rotation")
		copy(body, slices.Concat(body[len(body)-rotation:], body[:len(body)-rotation]))
		binary.BigEndian.PutUint16(theirs[6:], uint16(rotation))
		if got, err := w.Unwrap(theirs); err != nil || !bytes.Equal(got, message) {
			t.Fatalf("their token gives %x, %v", got, err)
		}
	})
}

func TestNoAlteredTokenPasses(t *testing.T) {
	for _, keyType := range sessionKeyTypes() {
		for _, sealed := range []bool{false, true} {
			_, client, server := testWrappers(t, keyType, sealed)
			token := server.Wrap(nil, []byte("a message of some length"))
			passes := func(token []byte, sequence uint64) bool {
				client.in.sequence = sequence
				_, err := client.Unwrap(bytes.Clone(token))
				return err == nil
			}
			if !passes(token, 9) || passes(token, 10) || passes(client.Wrap(nil, []byte("ours")), 7) {
				t.Errorf("type %d, sealed %t: only the server's next token may pass", keyType, sealed)
			}
			for i := range token {
				altered := bytes.Clone(token)
				if altered[i] ^= 1; passes(altered, 9) || passes(token[:i], 9) {
					t.Errorf("type %d, sealed %t: a token altered or cut at %d passes", keyType, sealed, i)
				}
			}
		}
	}
}

func TestWrappingAllocatesNothing(t *testing.T) {
	for _, sealed := range []bool{false, true} {
		_, client, server := testWrappers(t, etypeID.AES256_CTS_HMAC_SHA1_96, sealed)
		message := make([]byte, 1000)
		var token []byte
		if count := testing.AllocsPerRun(10, func() {
			token = server.Wrap(token[:0], message)
			_, err := client.Unwrap(token)
			must(t, err)
		}); count > 0 {
			t.Errorf("sealed %t: %.0f allocations", sealed, count)
		}
	}
}

func BenchmarkTokens(b *testing.B) {
	for _, sealed := range []bool{false, true} {
		_, client, server := testWrappers(b, etypeID.AES256_CTS_HMAC_SHA1_96, sealed)
		message := make([]byte, 2<<20)
		token := server.Wrap(nil, message)
		scratch := bytes.Clone(token)
		b.Run(fmt.Sprintf("wrap, sealed=%t", sealed), func(b *testing.B) {
			b.SetBytes(int64(len(message)))
			for b.Loop() {
				scratch = server.Wrap(scratch[:0], message)
			}
		})
		b.Run(fmt.Sprintf("unwrap, sealed=%t", sealed), func(b *testing.B) {
			b.SetBytes(int64(len(message)))
			for b.Loop() {
				client.in.sequence = 9
				_, err := client.Unwrap(append(scratch[:0], token...))
				must(b, err)
			}
		})
	}
}
