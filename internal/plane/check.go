package plane

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Check lists what is wrong with a spec that the CRD admits.
func Check(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	_, tlsErrs := resolveTLS(spec)
	return slices.Concat(shard.Check(spec), tlsErrs, checkServed(spec, "the default version", record.DefaultVersion), checkCertificates(spec), checkEtcdPods(spec),
		checkBackups(spec), checkRestore(spec), checkExposure(spec), checkNetworks(spec), checkPrograms(spec), checkHibernation(spec))
}

func checkEtcdPods(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	if spec.Etcd.Unmanaged == nil || spec.Components.Etcd == nil {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath("spec", "components", "etcd"), "unmanaged etcd has no pods here; remove it")}
}

// checkServed does for a version that the spec leaves open what the CRD does for one that it names.
func checkServed(spec *v1alpha1.HostedControlPlaneSpec, whose, release string) field.ErrorList {
	if spec.Version != "" {
		return nil
	}
	path := managedPath.Child("shards")
	if spec.Etcd.Unmanaged != nil {
		path = field.NewPath("spec", "etcd", "unmanaged", "shards")
	}
	var errs field.ErrorList
	minor := int(version.MustParseSemantic(release).Minor())
	for i, s := range shard.FromSpec(spec)[1:] {
		for j, r := range s.Resources {
			if kind, known := shard.LookupKind(r); known && !shard.ServedBy(r, minor) {
				errs = append(errs, field.Forbidden(path.Index(i).Child("resources").Index(j), fmt.Sprintf(
					"%s, %s, does not serve %s; set spec.version to 1.%d or later, or remove it", whose, release, r.Resource, kind.Since)))
			}
		}
	}
	return errs
}

// Unsupported lists the valid fields that this release cannot honour. The plane runs without them.
func Unsupported(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	if m := spec.Etcd.Managed; m == nil || m.Backup == nil {
		return nil
	}
	return field.ErrorList{field.Forbidden(managedPath.Child("backup"),
		"a cloud's KMS key is unsupported, so this has no effect; remove it, and set spec.backups with an age key")}
}

var managedPath = field.NewPath("spec", "etcd", "managed")
