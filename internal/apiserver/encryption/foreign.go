package encryption

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apiserver/pkg/apis/apiserver"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Admit returns a keyring that also reads what another's keys have written, and that rewrites every
// Secret before it drops them. It is for data that is about to be restored in place.
func (r Keyring) Admit(other Keyring) Keyring {
	keys := slices.Clone(r.Keys)
	for _, key := range other.Keys {
		if i := slices.IndexFunc(keys, key.same); i < 0 {
			keys = append(keys, key)
		} else if i == r.next() {
			// It has written after all, so it must not be given up. The change of key begins again afterwards.
			r.Phase, r.Next, r.Answer = v1alpha1.EncryptionRewrite, "", v1alpha1.RequestStatus{}
		}
	}
	if r = r.with(keys); r.Phase != v1alpha1.EncryptionDistribute {
		r.Phase = v1alpha1.EncryptionRewrite
	}
	return r
}

// FollowRebuild brings the retired keys back after the shard of Secrets was rebuilt, because the
// member that it was rebuilt from may have missed their rewriting.
func (r Keyring) FollowRebuild(rec *record.Record) Keyring {
	s := rec.Shard(rec.Now().Of("secrets").Name)
	if !s.Rebuilt || s.Incarnation.Token == r.Rebuild {
		return r
	}
	if r.Rebuild = s.Incarnation.Token; len(r.Retired) == 0 && len(r.Keys) == 1 {
		return r
	}
	return r.Admit(Keyring{Keys: r.Retired})
}

// AdmitFormer is Admit for another cluster's EncryptionConfiguration. It takes each only once.
func (r Keyring) AdmitFormer(configuration []byte) (Keyring, error) {
	digest := fmt.Sprintf("%.8x", sha256.Sum256(configuration))
	if digest == r.Former {
		return r, nil
	}
	var parsed apiserverv1.EncryptionConfiguration
	if yaml.UnmarshalStrict(configuration, &parsed) != nil { // its error would quote key material
		return r, errors.New("it is not an EncryptionConfiguration; put the file of the cluster's --encryption-provider-config there")
	}
	// The first entry that covers a kind is the one that kube-apiserver used.
	i := slices.IndexFunc(parsed.Resources, func(entry apiserverv1.ResourceConfiguration) bool {
		return slices.ContainsFunc(entry.Resources, func(kind string) bool { return kind == "secrets" || kind == "*." || kind == "*.*" })
	})
	if i < 0 {
		return r, errors.New("it has no entry for secrets; remove the field if they were not encrypted")
	}
	var former Keyring
	for j, provider := range parsed.Resources[i].Providers {
		if provider.KMS != nil && provider.KMS.APIVersion != "v2" {
			return r, fmt.Errorf("its plugin %s is of KMS v1, which kube-apiserver no longer takes; move the cluster to v2 first", provider.KMS.Name)
		}
		if provider.Identity == nil {
			former.Keys = append(former.Keys, Key{Name: fmt.Sprintf("former-%s-%d", digest, j), Provider: provider})
		}
	}
	if err := validate(former); err != nil {
		return r, err
	}
	// The earlier file's plugins may be what is being corrected. Its keys do no harm.
	r = r.without(func(k Key) bool { return k.Type == "" && k.Provider.KMS != nil })
	r = r.Admit(former)
	r.Former = digest
	return r, nil
}

// validate finds what would keep kube-apiserver from starting.
func validate(former Keyring) error {
	secrets := apiserverv1.ResourceConfiguration{Resources: []string{"secrets"}, Providers: []apiserverv1.ProviderConfiguration{identity}}
	for _, key := range former.Keys {
		secrets.Providers = append(secrets.Providers, *key.Provider.DeepCopy())
	}
	config := apiserverv1.EncryptionConfiguration{Resources: []apiserverv1.ResourceConfiguration{secrets}}
	apiserverv1.SetObjectDefaults_EncryptionConfiguration(&config)
	var internal apiserver.EncryptionConfiguration
	if err := apiserverv1.Convert_v1_EncryptionConfiguration_To_apiserver_EncryptionConfiguration(&config, &internal, nil); err != nil {
		return err
	}
	if errs := validation.ValidateEncryptionConfiguration(&internal, false); len(errs) > 0 {
		// Not the whole error, whose value may be key material.
		return fmt.Errorf("a provider for secrets is invalid (%s); correct it", errs[0].Detail)
	}
	return nil
}
