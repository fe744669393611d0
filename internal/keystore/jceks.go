package keystore

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"strings"
)

// A JCEKS file holds each secret as a serialized Java object with two byte
// arrays: the cipher's parameters and the ciphertext. The plaintext is another
// such object, whose one byte array is the secret. These bytes come before an
// object's first array, and before its later ones.
const (
	firstArray = "ur\x00\x02[B\xAC\xF3\x17\xF8\x06\x08\x54\xE0\x02\x00\x00xp"
	laterArray = "uq\x00\x7E\x00\x05"
)

var errSealing = errors.New("its secret is not sealed as 'hadoop credential' does it")

// Secret returns what a JCEKS file, as 'hadoop credential' writes it, holds
// under alias.
func Secret(store []byte, password, alias string) (secret string, found bool, err error) {
	if !bytes.HasPrefix(store, []byte("\xCE\xCE\xCE\xCE")) {
		return "", false, errors.New("it is not JCEKS")
	}
	if !opensWith(store, password) {
		return "", false, ErrPassword
	}
	const secretTag = "\x00\x00\x00\x03"
	heading := append(binary.BigEndian.AppendUint16([]byte(secretTag), uint16(len(alias))), strings.ToLower(alias)...)
	_, entry, found := bytes.Cut(store, heading)
	if !found {
		return "", false, nil
	}
	parameters, rest := arrayAfter(entry, firstArray)
	sealed, _ := arrayAfter(rest, laterArray)
	plain, err := unseal(sealed, parameters, password)
	if err != nil {
		return "", false, err
	}
	value, _ := arrayAfter(plain, firstArray)
	if value == nil {
		return "", false, errSealing
	}
	return string(value), true, nil
}

// arrayAfter returns the array whose length follows marker, or nil.
func arrayAfter(object []byte, marker string) (array, rest []byte) {
	_, rest, _ = bytes.Cut(object, []byte(marker))
	if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
		return nil, nil
	}
	end := 4 + int(binary.BigEndian.Uint32(rest))
	return rest[4:end], rest[end:]
}

// unseal undoes Java's PBEWithMD5AndTripleDES, and leaves the padding on.
func unseal(sealed, parameters []byte, password string) ([]byte, error) {
	const maxRounds = 5_000_000 // as in Java
	var scheme struct {
		Salt   []byte
		Rounds int
	}
	_, err := asn1.Unmarshal(parameters, &scheme)
	if err != nil || len(scheme.Salt) != 8 || scheme.Rounds < 1 || scheme.Rounds > maxRounds || len(sealed)%des.BlockSize != 0 {
		return nil, errSealing
	}
	var keyAndIV []byte
	for _, half := range [][]byte{scheme.Salt[:4], scheme.Salt[4:]} {
		state := bytes.Clone(half)
		for range scheme.Rounds {
			sum := md5.Sum(append(state, password...))
			state = append(state[:0], sum[:]...)
		}
		keyAndIV = append(keyAndIV, state...)
	}
	block, err := des.NewTripleDESCipher(keyAndIV[:24])
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(sealed))
	cipher.NewCBCDecrypter(block, keyAndIV[24:]).CryptBlocks(plain, sealed)
	return plain, nil
}
