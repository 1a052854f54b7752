package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

// Restore is the backup that an exported plane starts from.
type Restore struct {
	From location.Location
	// IdentitySecret names the Secret that opens it, if any.
	IdentitySecret string
	// Secret names the one with its store's credentials, where spec.backups does not.
	Secret string
}

// requestPrefixes start the requests that clean keeps, because the record says that they were answered.
var requestPrefixes = []string{
	v1alpha1.RestartRequestPrefix, v1alpha1.UndoRequestPrefix, v1alpha1.RotateRequestPrefix, v1alpha1.RecoverRequestPrefix,
}

// relocation exports a new plane that starts from a backup, with only what its user made.
func relocation(source Source) (*Export, error) {
	all := indexOf(source.Objects)
	old := all[id{v1alpha1.Kind, source.Plane}]
	if old == nil {
		return nil, fmt.Errorf("plane %s does not exist", source.Plane)
	}
	if child(old.Object, "spec", "etcd", "unmanaged") != nil {
		return nil, fmt.Errorf("--restore: the etcd of plane %s is unmanaged, and whoever runs it restores it", source.Plane)
	}
	hcp := clean(old)
	if err := source.Restore.applyTo(hcp); err != nil {
		return nil, err
	}
	chosen := chooseUsers(source, all, hcp)
	result := &Export{}
	if source.Namespace != nil {
		result.Objects = append(result.Objects, cleanNamespace(source.Namespace))
	}
	slices.SortFunc(chosen.objects, inOrder)
	for _, o := range chosen.objects {
		result.Objects = append(result.Objects, clean(o))
	}
	result.Notes = slices.Concat(
		[]string{fmt.Sprintf("the export holds %d objects, and no data; the plane starts from %s, which has its keys too", len(result.Objects), source.Restore.From.Redacted())},
		source.Restore.warnings(old), chosen.relocationNotes(source))
	return result, nil
}

// applyTo makes hcp a new plane. An earlier spec.restore goes whole, since it describes another source.
func (r *Restore) applyTo(hcp *object) error {
	maps.DeleteFunc(child(hcp.Object, "metadata", "annotations"), func(key string, _ any) bool {
		return key == kubestore.DataAnnotation || hasAnyPrefix(key, requestPrefixes)
	})
	spec := child(hcp.Object, "spec")
	drop(spec, "quiesced", "hibernated", "pausedUntil", "adoptRetainedData")
	drop(child(spec, "etcd", "managed", "storage"), "restoreSnapshotURL")
	restore := map[string]string{"from": r.From.String()}
	if r.Secret != "" {
		restore["secretName"] = r.Secret
	}
	if r.IdentitySecret != "" {
		restore["identitySecretName"] = r.IdentitySecret
	}
	return unstructured.SetNestedStringMap(hcp.Object, restore, "spec", "restore")
}

// chooseUsers takes the plane, the add-ons' own resources, and what those name.
func chooseUsers(source Source, all map[id]*object, hcp *object) (c choice) {
	seen := map[*object]bool{all[idOf(hcp)]: true}
	var take func(*object)
	take = func(o *object) {
		if seen[o] || o != hcp && (isOurs(o) || madeThere(o)) {
			return
		}
		seen[o], c.objects = true, append(c.objects, o)
		if o.GetKind() == claimKind {
			c.claims = append(c.claims, o.GetName())
		}
		for _, ref := range append(referencesOf(o.Object["spec"], ""), backupClaims(o)...) {
			switch target := all[ref]; {
			case ref.kind == "Secret" && !source.Secrets:
				c.withheld = append(c.withheld, ref.name)
			case target != nil:
				take(target)
			case ref.name != rootCA:
				c.absent = append(c.absent, ref.kind+"/"+ref.name)
			}
		}
	}
	take(hcp)
	for _, o := range source.Objects {
		if owner := controllerOf(o, source.Objects); owner != nil && isOurs(o) && owner.GetKind() != v1alpha1.Kind {
			take(owner)
		}
		if source.Local && source.Secrets && o.GetKind() == "Secret" {
			take(o)
		}
	}
	return c
}

// backupClaims are those that a plane's pvc:// URLs name.
func backupClaims(o *object) (claims []id) {
	if o.GetKind() != v1alpha1.Kind {
		return nil
	}
	for _, url := range []string{specText(o, "backups", "to"), specText(o, "restore", "from")} {
		if l, err := location.Parse(url); err == nil && l.Claim() != "" {
			claims = append(claims, id{claimKind, l.Claim()})
		}
	}
	return claims
}

func specText(o *object, path ...string) string {
	text, _, _ := unstructured.NestedString(child(o.Object, "spec"), path...)
	return text
}

// warnings say what would lose data or stop the new plane. hcp is the old one.
func (r *Restore) warnings(hcp *object) (notes []string) {
	if child(hcp.Object, "spec")["quiesced"] != true {
		notes = append(notes, "the plane is not quiesced, so every write since the backup will be lost; set spec.quiesced, and then take the backup")
	}
	if r.From.Kind == location.Directory {
		notes = append(notes, "the backup is in a directory, which a cluster cannot reach; for a cluster, copy it to S3 or a claim and give that URL")
	}
	if to, err := location.Parse(specText(hcp, "backups", "to")); err == nil && to.Kind == location.Directory {
		notes = append(notes, "spec.backups.to is a directory, which a cluster cannot reach; for a cluster, change it to s3://BUCKET/PREFIX or pvc://CLAIM")
	}
	if r.IdentitySecret == "" && child(hcp.Object, "spec", "backups")["recipients"] != nil {
		notes = append(notes, "the plane's backups are encrypted, and no identity is named; pass --identity-secret, or give `local up` --identity")
	}
	return notes
}

func (c choice) relocationNotes(source Source) (notes []string) {
	if source.Namespace == nil {
		notes = append(notes, "the plane names no namespace, so it goes to the one that `kubectl apply -n` names")
	}
	var secrets []string
	for _, o := range c.objects {
		if o.GetKind() == "Secret" {
			secrets = append(secrets, o.GetName())
		}
	}
	return slices.Concat(notes,
		listed(secrets, "it holds these Secrets, so guard it as you do them: %s"),
		listed(c.withheld, "it lacks these Secrets; pass --secrets, or create them there: %s"),
		listed(c.claims, "these claims come without their contents: %s"),
		listed(c.absent, "these are referred to but do not exist: %s"))
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func inOrder(a, b *object) int {
	return cmp.Or(cmp.Compare(stage(a), stage(b)), cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()))
}
