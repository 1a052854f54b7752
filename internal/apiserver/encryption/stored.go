package encryption

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"golang.org/x/crypto/nacl/secretbox"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/storage/value"
	aesvalue "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	secretboxvalue "k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"
)

// Magic begins a value that kube-apiserver has encrypted.
const Magic = "k8s:enc:"

// KeyOf returns the start of a stored value, which names its provider and key. It is empty for one in the clear.
func KeyOf(stored []byte) string {
	if !bytes.HasPrefix(stored, []byte(Magic)) {
		return ""
	}
	fields := bytes.SplitN(stored, []byte(":"), 6) // k8s, enc, the provider, its version, the key's name and the rest
	return string(stored[:len(stored)-len(fields[len(fields)-1])])
}

// Reads reports whether the keyring has the key that KeyOf has named.
func (r Keyring) Reads(name string) bool {
	plugin := func(k Key) bool {
		return k.Provider.KMS != nil && strings.HasPrefix(name, Magic+"kms:") && strings.HasSuffix(name, ":"+k.Provider.KMS.Name+":")
	}
	return slices.ContainsFunc(r.Keys, plugin) || slices.ContainsFunc(r.Cipher(), func(k storedKey) bool { return string(k.prefix) == name })
}

// HasPlugin reports whether a KMS plugin may have written some Secrets.
func (r Keyring) HasPlugin() bool {
	return slices.ContainsFunc(r.Keys, func(k Key) bool { return k.Provider.KMS != nil })
}

// Cipher opens values as etcd holds them, with no apiserver. It has no plugin's key.
type Cipher []storedKey

// Seal turns an object into a value that every apiserver with the keyring reads.
type Seal func(object []byte) ([]byte, error)

type storedKey struct {
	prefix []byte
	reader value.Transformer
	seal   Seal
}

// Cipher passes over keys that no apiserver would have started with.
func (r Keyring) Cipher() (c Cipher) {
	add := func(provider string, keys []apiserverv1.Key, build func(prefix, secret []byte) (storedKey, bool)) {
		for _, key := range keys {
			secret, err := base64.StdEncoding.DecodeString(key.Secret)
			stored, ok := build([]byte(Magic+provider+":v1:"+key.Name+":"), secret)
			if err == nil && ok {
				c = append(c, stored)
			}
		}
	}
	for _, key := range r.Keys {
		if box := key.Provider.Secretbox; box != nil {
			add("secretbox", box.Keys, secretboxKey)
		}
	}
	// AES keys are another cluster's, and only read. What they wrote is sealed with the key that writes now.
	var writer Seal
	switch {
	case len(c) > 0 && r.Keys[0].Provider.Secretbox != nil:
		writer = c[0].seal
	case len(r.Keys) > 0 && r.Keys[0].Provider.Identity != nil:
		writer = inTheClear
	default:
		return c
	}
	cbc := func(block cipher.Block) (value.Transformer, error) { return aesvalue.NewCBCTransformer(block), nil }
	for _, key := range r.Keys {
		if p := key.Provider; p.AESCBC != nil {
			add("aescbc", p.AESCBC.Keys, aesKey(cbc, writer))
		} else if p.AESGCM != nil {
			add("aesgcm", p.AESGCM.Keys, aesKey(aesvalue.NewGCMTransformer, writer))
		}
	}
	return c
}

// Open returns the object in the value of an etcd key, and the way to store it again. It reports
// false if no key opens it.
func (c Cipher) Open(ctx context.Context, key, stored []byte) (object []byte, _ Seal, ok bool) {
	if !bytes.HasPrefix(stored, []byte(Magic)) {
		return stored, inTheClear, true
	}
	for _, k := range c {
		sealed, is := bytes.CutPrefix(stored, k.prefix)
		if !is {
			continue
		}
		if object, _, err := k.reader.TransformFromStorage(ctx, sealed, value.DefaultContext(key)); err == nil {
			return object, k.seal, true
		}
	}
	return nil, nil, false
}

func inTheClear(object []byte) ([]byte, error) { return object, nil }

// secretboxKey derives each nonce from the key and the object. A restore may read its source twice, and
// all members must get the same bytes.
func secretboxKey(prefix, secret []byte) (storedKey, bool) {
	if len(secret) != 32 {
		return storedKey{}, false
	}
	seal := func(object []byte) ([]byte, error) {
		digest := sha256.Sum256(object)
		nonce, err := hkdf.Key(sha256.New, secret, digest[:], "shardplane secretbox nonce", 24)
		if err != nil {
			return nil, err
		}
		return secretbox.Seal(slices.Concat(prefix, nonce), object, (*[24]byte)(nonce), (*[32]byte)(secret)), nil
	}
	return storedKey{prefix: prefix, reader: secretboxvalue.NewSecretboxTransformer([32]byte(secret)), seal: seal}, true
}

func aesKey(mode func(cipher.Block) (value.Transformer, error), seal Seal) func(prefix, secret []byte) (storedKey, bool) {
	return func(prefix, secret []byte) (storedKey, bool) {
		block, err := aes.NewCipher(secret)
		if err != nil {
			return storedKey{}, false
		}
		reader, err := mode(block)
		return storedKey{prefix: prefix, reader: reader, seal: seal}, err == nil
	}
}
