package encryption

import (
	"crypto/aes"
	"encoding/base64"
	"testing"

	. "github.com/onsi/gomega"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/storage/value"
	aesvalue "k8s.io/apiserver/pkg/storage/value/encrypt/aes"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

func TestWhatAFormerKeyWroteIsSealedWithOurs(t *testing.T) {
	g, key, secret := NewWithT(t), []byte("/registry/secrets/a/b"), []byte("sixteen bytes ok")
	block, err := aes.NewCipher(secret)
	g.Expect(err).NotTo(HaveOccurred())
	gcm, err := aesvalue.NewGCMTransformer(block)
	g.Expect(err).NotTo(HaveOccurred())
	former := &apiserverv1.AESConfiguration{Keys: []apiserverv1.Key{{Name: "old", Secret: base64.StdEncoding.EncodeToString(secret)}}}
	ours := New(v1alpha1.Encryption{}, false)
	cipher := ours.Admit(Keyring{Keys: []Key{
		{Provider: apiserverv1.ProviderConfiguration{AESCBC: former}}, {Provider: apiserverv1.ProviderConfiguration{AESGCM: former}},
	}}).Cipher()

	for provider, writer := range map[string]value.Transformer{"aescbc": aesvalue.NewCBCTransformer(block), "aesgcm": gcm} {
		sealed, err := writer.TransformToStorage(t.Context(), []byte("object"), value.DefaultContext(key))
		g.Expect(err).NotTo(HaveOccurred())
		stored := append([]byte("k8s:enc:"+provider+":v1:old:"), sealed...)
		_, _, opened := ours.Cipher().Open(t.Context(), key, stored)
		g.Expect(opened).To(BeFalse())
		object, seal, _ := cipher.Open(t.Context(), key, stored)
		g.Expect(string(object)).To(Equal("object"))

		again, err := seal([]byte("changed"))
		g.Expect(string(again), err).To(HavePrefix("k8s:enc:secretbox:v1:" + ours.Keys[0].Name + ":"))
		g.Expect(seal([]byte("changed"))).To(Equal(again), "every founder must get the same bytes")
		other, err := seal([]byte("another"))
		const afterNonce = len("changed") + 16
		g.Expect(other[:len(other)-afterNonce], err).NotTo(Equal(again[:len(again)-afterNonce]), "no nonce is used twice")
		object, _, _ = ours.Cipher().Open(t.Context(), key, again)
		g.Expect(string(object)).To(Equal("changed"))
	}
}
