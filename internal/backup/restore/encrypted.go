package restore

import (
	"bytes"
	"context"
	"slices"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
)

// secretKeys are those with which a new plane's apiserver will read a snapshot's Secrets.
type secretKeys struct {
	given  bool
	cipher encryption.Cipher
	// plugins have the start of each value that a KMS plugin is there for. Only an apiserver can ask it.
	plugins [][]byte
}

func (j Job) secretKeys() (keys secretKeys) {
	if j.Former == nil {
		return keys
	}
	keys.given, keys.cipher = true, j.Former.Cipher()
	add := func(plugin string) {
		keys.plugins = append(keys.plugins, []byte(encryption.Magic+"kms:v2:"+plugin+":"))
	}
	for _, key := range j.Former.Keys {
		if key.Provider.KMS != nil {
			add(key.Provider.KMS.Name)
		}
	}
	if own := j.Spec.Encryption.KMS; own != nil {
		add(own.Name)
	}
	return keys
}

// check returns the flaw of an encrypted Secret, if it has one.
func (k secretKeys) check(ctx context.Context, key string, value []byte) *flaw {
	if !k.given {
		return &flaw{cause: noKeys}
	}
	if slices.ContainsFunc(k.plugins, func(start []byte) bool { return bytes.HasPrefix(value, start) }) {
		return nil
	}
	// AES-CBC has no check of its own, so a wrong key can yield noise.
	if opened, _, ok := k.cipher.Open(ctx, []byte(key), value); ok {
		if _, why := decode(opened, "secrets"); why == nil {
			return nil
		}
	}
	// A value is k8s:enc:PROVIDER:VERSION:KEY:DATA.
	parts := bytes.SplitN(value, []byte(":"), 6)
	return &flaw{cause: wrongKeys, detail: string(bytes.Join(parts[2:len(parts)-1], []byte(":")))}
}
