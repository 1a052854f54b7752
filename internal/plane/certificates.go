package plane

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// The authorities that belong to no one shard.
const (
	RootCA            = "root-ca"
	FrontProxySigner  = "front-proxy-signer"
	EtcdSigner        = "etcd-signer"
	EtcdMetricsSigner = "etcd-metrics-signer"
)

// TrustStem starts the names of a shard's authorities and their bundle, which all its generations share.
func TrustStem(s shard.Shard) string { return shard.Shard{Name: s.Name}.Names().Stem }

// ServerSigner names the authority of a shard's client port.
func ServerSigner(s shard.Shard) string { return TrustStem(s) + "-server-signer" }

// PeerSigner names the authority of a shard's peer port.
func PeerSigner(s shard.Shard) string { return TrustStem(s) + "-peer-signer" }

func checkCertificates(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	names := []string{RootCA, FrontProxySigner}
	if shards := shard.FromSpec(spec); shards[0].Managed() {
		names = append(names, EtcdSigner, EtcdMetricsSigner)
		for _, s := range shards {
			names = append(names, ServerSigner(s), PeerSigner(s))
		}
	}
	var errs field.ErrorList
	for i, a := range spec.Certificates.Authorities {
		path := field.NewPath("spec", "certificates", "authorities").Index(i)
		if !slices.Contains(names, a.Name) {
			errs = append(errs, field.NotSupported(path.Child("name"), a.Name, names))
		}
		if slices.Contains(names, a.SecretName) {
			errs = append(errs, field.Invalid(path.Child("secretName"), a.SecretName, "Shardplane keeps its own copy under that name; choose another"))
		}
	}
	if key, path := spec.Certificates.ServiceAccountKey, field.NewPath("spec", "certificates", "serviceAccountKey"); key != nil {
		for _, problem := range slices.Concat(validation.IsDNS1123Subdomain(key.Name), validation.IsConfigMapKey(key.Key)) {
			errs = append(errs, field.Invalid(path, key.Name+"/"+key.Key, "must name a Secret and one of its keys: "+problem))
		}
	}
	return errs
}
