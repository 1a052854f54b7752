package restore_test

import (
	"crypto/aes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apiserver/pkg/storage/value"
	aesvalue "k8s.io/apiserver/pkg/storage/value/encrypt/aes"

	"github.com/shardplane/shardplane/internal/testutil/testpack"
)

// outcome returns the summary or the refusal.
func outcome(t *testing.T, spec string, secrets testpack.Files, pairs ...string) string {
	snapshot, _ := cluster(t, pairs...)
	origin, err := stage(t, spec, file(t, snapshot), secrets)
	if err != nil {
		return "refused: " + err.Error()
	}
	return fmt.Sprint(origin.Summary, " ", origin.ServiceCIDRs)
}

func TestKeysThatAreLeftBehindAreCounted(t *testing.T) {
	g := NewWithT(t)
	g.Expect(outcome(t, "{}", nil,
		"compact_rev_key", "1", "/bootstrap/a", "", "/openshift.io/routes/a", "", "/openshift.io/images/b", "", "/openshift.io/images/b", "again",
		"/next/door/namespaces/kube-system", object("v1", "Namespace", ""), "/next/door/pods/a/b", "junk",
	)).To(HaveSuffix(`; left behind 5 keys outside that prefix: 2 under "/openshift.io", 1 under "/bootstrap", 2 of other clusters []`))

	var scattered []string
	for i := range 1100 {
		scattered = append(scattered, fmt.Sprint(i, strings.Repeat("x", 500)), "")
	}
	g.Expect(outcome(t, "{}", nil, scattered...)).To(MatchRegexp(`^.{1,100}left behind 1100 keys .{1,350}, 1095 elsewhere \[\]$`))
}

func TestWhatNoAPIServerStartsOnIsNamed(t *testing.T) {
	const oldest, usual = "version: v1.33.4", "{}"
	allocation := func(r string) string { return object("v1", "RangeAllocation", fmt.Sprintf(`, "range": %q`, r)) }
	cidr := func(r string) string {
		return object("networking.k8s.io/v1", "ServiceCIDR", fmt.Sprintf(`, "spec": {"cidrs": [%q]}`, r))
	}
	slice, class := object("resource.k8s.io/v1alpha3", "ResourceSlice", ""), object("scheduling.k8s.io/v1alpha1", "PriorityClass", "")
	for _, c := range []struct {
		spec  string
		pairs []string
		want  string
	}{
		{usual, []string{"pods/a/b", "junk", "roles/a/b", "k8s\x00\xff"}, `^refused: .*"/registry/pods/a/b", the first of 2 such keys, is not an object.*etcdctl del`},
		{usual, []string{"pods/a/b", "junk", "pods/a/b", object("v1", "Pod", "")}, `^the snapshot's 2 keys under /registry \[\]$`},
		{usual, []string{"replicasets/a/b", "junk"}, `^refused: .*replicasets/a/b"`},
		{usual, []string{"resourcequotas/a/b", object("v1", "Pod", "")}, `^refused: .*the only such key, is not an object of its kind`},
		{usual, []string{"apiregistration.k8s.io/apiservices/a", "junk"}, `^refused: .*apiservices/a"`},
		{usual, []string{"apiextensions.k8s.io/customresourcedefinitions/a", "junk"}, `^refused: .*customresourcedefinitions/a"`},
		{usual, []string{"limitranges/a/b", `{"metadata": {}}`, "roles/a/b", object("rbac.authorization.k8s.io/v1beta1", "Role", "")}, `/registry \[\]$`},
		{usual, []string{"deployments/a/b", "junk", "example.com/things/a", "junk"}, `^the .*no apiserver can decode 1 object, first "/registry/deployments/a/b"`},

		{usual, []string{"resourceslices/a", slice}, `^refused: .*is stored as "resource.k8s.io/v1alpha3", which this Kubernetes does not know`},
		{oldest, []string{"resourceslices/a", slice}, `/registry \[\]$`},
		{usual, []string{"priorityclasses/a", class}, `/registry \[\]$`},
		{"version: v1.37.2", []string{"priorityclasses/a", class}, `^refused: .*is stored as "scheduling.k8s.io/v1alpha1"`},

		{usual, []string{"ranges/servicenodeports", allocation("oops")}, `^refused: .*servicenodeports", the only such key, is a damaged range`},
		{usual, []string{"ranges/servicenodeports", allocation(""), "ranges/serviceips", allocation("")}, `/registry \[\]$`},
		{usual, []string{"servicecidrs/kubernetes", cidr("10.0.0.0/99")}, `^refused: .*servicecidrs/kubernetes".* is a damaged range`},
		{usual, []string{"ranges/serviceips", allocation("oops")}, `^refused: .*serviceips".* is a damaged range`},
		{usual, []string{"ranges/serviceips", "junk", "servicecidrs/kubernetes", cidr("10.5.0.0/16")}, `/registry \[10.5.0.0/16\]$`},
		{oldest, []string{"ranges/serviceips", "junk", "servicecidrs/kubernetes", cidr("10.5.0.0/16")}, `^refused: .*serviceips"`},
		{usual, []string{"ranges/secondaryserviceips", allocation("fd00::/112"), "ranges/serviceips", allocation("10.5.0.0/16")}, `\[10.5.0.0/16 fd00::/112\]$`},

		{usual, []string{"configmaps/a/b", "k8s:enc:aescbc:v1:a:x", "configmaps/a/c", "k8s:enc:", "secrets/a/b", "k8s:enc:aescbc:v1:a:x"},
			`^refused: .*configmaps/a/b", the first of 2 .*only Secrets.*Also, "/registry/secrets/a/b".*formerConfiguration.*shardplane convert`},
	} {
		for i := 0; i < len(c.pairs); i += 2 {
			c.pairs[i] = "/registry/" + c.pairs[i]
		}
		t.Run(c.pairs[0], func(t *testing.T) { NewWithT(t).Expect(outcome(t, c.spec, nil, c.pairs...)).To(MatchRegexp(c.want)) })
	}
}

func TestEachSecretMustHaveItsKey(t *testing.T) {
	const spec, right, wrong = "encryption: {formerConfiguration: {name: theirs, key: file}}", "0123456789abcdef", "fedcba9876543210"
	g := NewWithT(t)
	former := testpack.Files{"theirs/file": fmt.Appendf(nil, `{resources: [{resources: [secrets], providers: [
		{aescbc: {keys: [{name: one, secret: %q}]}}, {kms: {apiVersion: v2, name: vault, endpoint: "unix:///kms"}}]}]}`,
		base64.StdEncoding.EncodeToString([]byte(right)))}
	encrypt := func(name, secret, plain string) string {
		block, err := aes.NewCipher([]byte(secret))
		g.Expect(err).NotTo(HaveOccurred())
		sealed, err := aesvalue.NewCBCTransformer(block).TransformToStorage(t.Context(), []byte(plain), value.DefaultContext(nil))
		g.Expect(err).NotTo(HaveOccurred())
		return "k8s:enc:aescbc:v1:" + name + ":" + string(sealed)
	}
	secret := object("v1", "Secret", "")
	for _, c := range []struct{ stored, want string }{
		{encrypt("one", right, secret), `^the snapshot's 2 keys`},
		{"k8s:enc:kms:v2:vault:x", `^the snapshot's 2 keys`},
		{encrypt("one", wrong, secret), `^refused: .*secrets/a/b", the only such key, is encrypted with "aescbc:v1:one", and no key`},
		{encrypt("one", right, "\x01noise with good padding"), `^refused: .*"aescbc:v1:one"`},
		{encrypt("two", right, secret), `^refused: .*"aescbc:v1:two"`},
		{"k8s:enc:kms:v2:other:x", `^refused: .*"kms:v2:other"`},
		{"k8s:enc:kms:v1:vault:x", `^refused: .*"kms:v1:vault"`},
		{"k8s:enc:", `^refused: .*secrets/a/b"`},
	} {
		g.Expect(outcome(t, spec, former, "/registry/secrets/a/b", c.stored)).To(MatchRegexp(c.want))
	}
	g.Expect(outcome(t, spec, nil)).To(HavePrefix("refused: spec.encryption.formerConfiguration: Secret theirs: it does not exist"))
}
