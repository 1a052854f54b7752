// Package encryption keeps the keys with which kube-apiserver stores Secrets, and replaces them.
//
// An apiserver that has one version of the keyring reads all that one with the next version writes.
// So the caller takes a step only once every apiserver has the last, and no Secret is ever unreadable.
package encryption

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// format is the version of the keyring's stored form.
const format = 1

// Keyring is all that is known of a plane's keys. Its steps are pure, and return another.
type Keyring struct {
	Format int `json:"format"`
	// Serial rises with each change to Keys, or to a plugin's own key. Each restarts the apiservers.
	Serial int `json:"serial"`
	// Keys all read, and the first writes.
	Keys  []Key                    `json:"keys"`
	Phase v1alpha1.EncryptionPhase `json:"phase,omitempty"`
	// Next names the key that is being distributed.
	Next string `json:"next,omitempty"`
	// Former is a digest of the last configuration of another cluster's whose keys were added.
	Former string `json:"former,omitempty"`
	// Retired are the latest of our keys that were dropped, which no apiserver has. Rebuild is the
	// last rebuilt history that they were brought back for.
	Retired []Key                  `json:"retired,omitempty"`
	Rebuild string                 `json:"rebuild,omitempty"`
	Answer  v1alpha1.RequestStatus `json:"answer,omitzero"`
	Loan    Loan                   `json:"loan,omitzero"`
}

// Key is one way to store a Secret.
type Key struct {
	Name string `json:"name"`
	// Type is empty for another cluster's, which only ever reads.
	Type     v1alpha1.EncryptionType           `json:"type,omitempty"`
	Provider apiserverv1.ProviderConfiguration `json:"provider"`
}

func newKey(want v1alpha1.Encryption) Key {
	switch want.Type {
	case v1alpha1.EncryptNothing:
		return Key{Name: "identity", Type: want.Type, Provider: identity}
	case v1alpha1.EncryptWithKMS:
		plugin := &apiserverv1.KMSConfiguration{APIVersion: "v2", Name: want.KMS.Name, Endpoint: want.KMS.Endpoint}
		return Key{Name: plugin.Name, Type: want.Type, Provider: apiserverv1.ProviderConfiguration{KMS: plugin}}
	}
	// Secretbox has no limit on the writes that one key is safe for, as AES-GCM has. The name is
	// random so that no backup's key has that of another.
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it cannot fail
	key := apiserverv1.Key{Name: "key-" + strings.ToLower(rand.Text()[:8]), Secret: base64.StdEncoding.EncodeToString(secret)}
	return Key{Name: key.Name, Type: v1alpha1.EncryptWithKey, Provider: apiserverv1.ProviderConfiguration{Secretbox: &apiserverv1.SecretboxConfiguration{Keys: []apiserverv1.Key{key}}}}
}

var identity = apiserverv1.ProviderConfiguration{Identity: &apiserverv1.IdentityConfiguration{}}

// is reports whether the key is one that the spec could ask for.
func (k Key) is(want v1alpha1.Encryption) bool {
	return k.Type == cmp.Or(want.Type, v1alpha1.EncryptWithKey) && (want.KMS == nil || k.Name == want.KMS.Name)
}

// same goes by name for a plugin, because kube-apiserver takes only one of each name.
func (k Key) same(other Key) bool {
	if a, b := k.Provider.KMS, other.Provider.KMS; a != nil && b != nil {
		return a.Name == b.Name
	}
	return equality.Semantic.DeepEqual(k.Provider, other.Provider)
}

// New returns the keyring of a plane that has no apiserver yet. inherited says that its etcd may hold Secrets.
func New(want v1alpha1.Encryption, inherited bool) Keyring {
	r := Keyring{Format: format, Serial: 1, Keys: []Key{newKey(want)}}
	if inherited && want.Type != v1alpha1.EncryptNothing {
		r.Phase = v1alpha1.EncryptionRewrite
	}
	return r
}

// Decode reads the stored form.
func Decode(data []byte) (r Keyring, _ error) {
	switch err := json.Unmarshal(data, &r); {
	case err != nil:
		return r, errors.New("it is not JSON") // the parser would quote key material
	case r.Format > format:
		return r, fmt.Errorf("it has format %d and this release reads up to %d", r.Format, format)
	case r.Format < 1 || len(r.Keys) == 0 || r.Phase == v1alpha1.EncryptionDistribute && r.next() < 0:
		return r, errors.New("it lacks its format or a key")
	}
	return r, nil
}

// Encode returns the stored form.
func (r Keyring) Encode() ([]byte, error) { return json.MarshalIndent(r, "", "  ") }

// Configuration returns kube-apiserver's file. It always reads Secrets in the clear, as a restore may bring some.
func (r Keyring) Configuration() ([]byte, error) {
	secrets := apiserverv1.ResourceConfiguration{Resources: []string{"secrets"}}
	for i, key := range r.Keys {
		if i == 0 || key.Provider.Identity == nil {
			secrets.Providers = append(secrets.Providers, key.Provider)
		}
	}
	if secrets.Providers[0].Identity == nil {
		secrets.Providers = append(secrets.Providers, identity)
	}
	return yaml.Marshal(apiserverv1.EncryptionConfiguration{
		TypeMeta:  metav1.TypeMeta{APIVersion: apiserverv1.SchemeGroupVersion.String(), Kind: "EncryptionConfiguration"},
		Resources: []apiserverv1.ResourceConfiguration{secrets},
	})
}
