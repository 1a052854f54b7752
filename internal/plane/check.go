package plane

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Check lists what is wrong with a spec that the CRD admits.
func Check(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	_, tlsErrs := resolveTLS(spec)
	return slices.Concat(shard.Check(spec), tlsErrs, checkServed(spec), checkCertificates(spec), checkEtcdPods(spec))
}

func checkEtcdPods(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	if spec.Etcd.Unmanaged == nil || spec.Components.Etcd == nil {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath("spec", "components", "etcd"), "unmanaged etcd has no pods here; remove it")}
}

// checkServed does for the default version what the CRD does for one that the spec names.
func checkServed(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	if spec.Version != "" {
		return nil
	}
	path := managedPath.Child("shards")
	if spec.Etcd.Unmanaged != nil {
		path = field.NewPath("spec", "etcd", "unmanaged", "shards")
	}
	var errs field.ErrorList
	minor := int(version.MustParseSemantic(record.DefaultVersion).Minor())
	for i, s := range shard.FromSpec(spec)[1:] {
		for j, r := range s.Resources {
			if kind, known := shard.LookupKind(r); known && !shard.ServedBy(r, minor) {
				errs = append(errs, field.Forbidden(path.Index(i).Child("resources").Index(j), fmt.Sprintf(
					"the default version, %s, does not serve %s; set spec.version to 1.%d or later, or remove it", record.DefaultVersion, r.Resource, kind.Since)))
			}
		}
	}
	return errs
}

// Unsupported lists the valid fields that this release cannot honour. The plane runs without
// them, unless it asks for a restore.
func Unsupported(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	errs := restore(spec)
	if m := spec.Etcd.Managed; m != nil && m.Backup != nil {
		errs = append(errs, field.Forbidden(managedPath.Child("backup"),
			"backups are unsupported in this release, so none is taken or encrypted; remove this field"))
	}
	return errs
}

func restore(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	if m := spec.Etcd.Managed; m == nil || len(m.Storage.RestoreSnapshotURL) == 0 {
		return nil
	}
	return field.ErrorList{field.Forbidden(managedPath.Child("storage", "restoreSnapshotURL"),
		"restoring is unsupported in this release, and the plane will not start empty in its place; "+
			"for an empty plane, create it without this field")}
}

var managedPath = field.NewPath("spec", "etcd", "managed")
