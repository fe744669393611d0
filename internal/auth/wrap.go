package auth

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"hash"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/common"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A wrap token (RFC 4121, section 4.2.6.2) is a header and then either
//
//	message, checksum of (message, header)
//	encryption of (confounder, message, filler, header), checksum
const (
	headerSize = 16
	blockSize  = aes.BlockSize

	fromAcceptorFlag = 1
	sealedFlag       = 2
	acceptorKeyFlag  = 4
)

var errAltered = errors.New("a protected message was altered, lost or repeated on its way")

// sessionKeyTypes are the types that a wrapper takes, the preferred one first.
func sessionKeyTypes() []int32 {
	return []int32{etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128}
}

// wrapper is Kerberos's [Layer]. It derives its keys once, works in place and
// allocates nothing.
type wrapper struct {
	out, in direction
	sealed  bool
}

// direction protects the tokens that one side sends.
type direction struct {
	flags    byte
	sequence uint64

	block                cipher.Block
	encrypter, decrypter chain
	sealing, signing     hash.Hash
	sumSize              int
	// sumsCiphertext holds for RFC 8009's types; RFC 3962's sum the plaintext.
	sumsCiphertext bool

	zeros, header, spare [blockSize]byte
	sum                  []byte
}

// chain is what the standard library's CBC modes offer.
type chain interface {
	cipher.BlockMode
	SetIV([]byte)
}

func newWrapper(key types.EncryptionKey, acceptorsKey bool, firstOut, firstIn uint64) (*wrapper, error) {
	if !slices.Contains(sessionKeyTypes(), key.KeyType) {
		return nil, errors.New("the session key is not an AES key")
	}
	var flags byte
	if acceptorsKey {
		flags = acceptorKeyFlag
	}
	w := &wrapper{out: direction{flags: flags, sequence: firstOut}, in: direction{flags: flags | fromAcceptorFlag, sequence: firstIn}}
	return w, errors.Join(w.out.derive(key, keyusage.GSSAPI_INITIATOR_SEAL), w.in.derive(key, keyusage.GSSAPI_ACCEPTOR_SEAL))
}

func (d *direction) derive(key types.EncryptionKey, usage uint32) error {
	kind, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return err
	}
	var keys [3][]byte
	for i, label := range [][]byte{common.GetUsageKe(usage), common.GetUsageKi(usage), common.GetUsageKc(usage)} {
		if keys[i], err = kind.DeriveKey(key.KeyValue, label); err != nil {
			return err
		}
	}
	if d.block, err = aes.NewCipher(keys[0]); err != nil {
		return err
	}
	d.encrypter, d.decrypter = cipher.NewCBCEncrypter(d.block, d.zeros[:]).(chain), cipher.NewCBCDecrypter(d.block, d.zeros[:]).(chain)
	d.sealing, d.signing = hmac.New(kind.GetHashFunc(), keys[1]), hmac.New(kind.GetHashFunc(), keys[2])
	d.sumSize = kind.GetHMACBitLength() / 8
	d.sumsCiphertext = key.KeyType == etypeID.AES128_CTS_HMAC_SHA256_128 || key.KeyType == etypeID.AES256_CTS_HMAC_SHA384_192
	return nil
}

// nextHeader returns the next token's header as checksums cover it, with no
// extra count and no rotation.
func (d *direction) nextHeader(sealed bool) []byte {
	d.header = [headerSize]byte{0x05, 0x04, d.flags, 0xFF}
	if sealed {
		d.header[2] |= sealedFlag
	}
	binary.BigEndian.PutUint64(d.header[8:], d.sequence)
	d.sequence++
	return d.header[:]
}

func (w *wrapper) Wrap(buffer []byte, parts ...[]byte) []byte {
	d := &w.out
	size := 2*headerSize + 2*blockSize + d.sumSize
	for _, part := range parts {
		size += len(part)
	}
	header := d.nextHeader(w.sealed)
	buffer = append(slices.Grow(buffer, size), header...)
	body := len(buffer)
	if w.sealed {
		buffer = buffer[:body+blockSize]
		_, _ = rand.Read(buffer[body:]) // it never fails
	}
	for _, part := range parts {
		buffer = append(buffer, part...)
	}
	if !w.sealed {
		buffer[body-headerSize+5] = byte(d.sumSize)
		return append(buffer, d.checksum(d.signing, buffer[body:], header)...)
	}
	buffer = append(buffer, header...)
	if d.sumsCiphertext {
		d.encrypt(buffer[body:])
		return append(buffer, d.checksum(d.sealing, d.zeros[:], buffer[body:])...)
	}
	sum := d.checksum(d.sealing, nil, buffer[body:])
	d.encrypt(buffer[body:])
	return append(buffer, sum...)
}

func (w *wrapper) Unwrap(token []byte) ([]byte, error) {
	d := &w.in
	header := d.nextHeader(w.sealed)
	if len(token) < headerSize+d.sumSize || !bytes.Equal(token[:4], header[:4]) || !bytes.Equal(token[8:headerSize], header[8:]) {
		return nil, errAltered
	}
	extra, body := int(binary.BigEndian.Uint16(token[4:])), token[headerSize:]
	if rotation := int(binary.BigEndian.Uint16(token[6:])) % len(body); rotation > 0 {
		slices.Reverse(body[:rotation])
		slices.Reverse(body[rotation:])
		slices.Reverse(body)
	}
	body, sum := body[:len(body)-d.sumSize], body[len(body)-d.sumSize:]
	if !w.sealed {
		if extra != d.sumSize || !hmac.Equal(sum, d.checksum(d.signing, body, header)) {
			return nil, errAltered
		}
		return body, nil
	}
	if len(body) < blockSize+extra+headerSize {
		return nil, errAltered
	}
	var want []byte
	if d.sumsCiphertext {
		want = d.checksum(d.sealing, d.zeros[:], body)
		d.decrypt(body)
	} else {
		d.decrypt(body)
		want = d.checksum(d.sealing, nil, body)
	}
	copy(header[4:6], token[4:])
	if !hmac.Equal(sum, want) || !bytes.HasSuffix(body, header) {
		return nil, errAltered
	}
	return body[blockSize : len(body)-extra-headerSize], nil
}

// checksum's result lasts until the next call.
func (d *direction) checksum(mac hash.Hash, first, second []byte) []byte {
	mac.Reset()
	mac.Write(first)
	mac.Write(second)
	d.sum = mac.Sum(d.sum[:0])
	return d.sum[:d.sumSize]
}

// encrypt is CBC with ciphertext stealing: the last block is padded with zeros,
// and then changes places with the one before, which loses as many bytes. text
// has at least two blocks, and room behind it for the padding.
func (d *direction) encrypt(text []byte) {
	padded := text[:(len(text)+blockSize-1)/blockSize*blockSize]
	clear(padded[len(text):])
	d.encrypter.SetIV(d.zeros[:])
	d.encrypter.CryptBlocks(padded, padded)
	pair := padded[len(padded)-2*blockSize:]
	copy(d.spare[:], pair)
	copy(pair, pair[blockSize:])
	copy(pair[blockSize:], d.spare[:])
}

func (d *direction) decrypt(text []byte) {
	whole := (len(text) - 1) / blockSize * blockSize
	swapped, tail := text[whole-blockSize:whole], text[whole:]
	// This yields the last plaintext mixed with tail, and then the stolen bytes.
	d.block.Decrypt(swapped, swapped)
	subtle.XORBytes(d.spare[:], swapped, tail)
	copy(swapped, tail)
	copy(tail, d.spare[:])
	d.decrypter.SetIV(d.zeros[:])
	d.decrypter.CryptBlocks(text[:whole], text[:whole])
}
