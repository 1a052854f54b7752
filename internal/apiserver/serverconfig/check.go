package serverconfig

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// maxBytes limits the audit policy, and the issuers together.
const maxBytes = 64 << 10

var apiServerPath = field.NewPath("spec", "configuration", "apiServer")

// Check lists what is wrong with the parts of a spec that Sync writes files from. It judges them with
// kube-apiserver's own code, which is why it is not part of plane.Check: the sidecar links that.
func Check(hcp *v1alpha1.HostedControlPlane) field.ErrorList {
	c := hcp.Spec.Configuration.APIServer
	ownIssuers := append([]string{hcp.Spec.IssuerURL}, hcp.Spec.AcceptedIssuerURLs...)
	errs := slices.Concat(checkAudit(c.Audit), checkAuthentication(c.Authentication, ownIssuers))
	if ref := hcp.Spec.Encryption.FormerConfiguration; ref != nil && len(validation.IsDNS1123Subdomain(ref.Name))+len(validation.IsConfigMapKey(ref.Key)) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("spec", "encryption", "formerConfiguration"), ref.Name+"/"+ref.Key, "must name a Secret and one of its keys"))
	}
	return errs
}

// decodeStrictly refuses what the schema, which does not look into the field, lets through.
func decodeStrictly[T any](raw runtime.RawExtension) (into T, _ error) {
	violations, err := strictjson.UnmarshalStrict(raw.Raw, &into)
	if len(violations) > 0 {
		err = fmt.Errorf("%w; correct or remove it", violations[0])
	}
	return into, err
}

// below puts errors, whose paths start within a field, under that field.
func below(path *field.Path, errs field.ErrorList) field.ErrorList {
	for _, err := range errs {
		err.Field = path.String() + "." + err.Field
	}
	return errs
}
