// Package guest keeps the objects that a plane needs inside its own API: what `kubeadm join` reads,
// the add-ons, the endpoints of the kubernetes Service, and flow control.
package guest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

// OwnedLabel is on all that Apply makes. It is not the operator's own label, because a hosted
// cluster may in turn be a management cluster.
const OwnedLabel = "shardplane.io/hosted"

const (
	// joiners is the group that kubeadm gives its tokens, so `kubeadm token create` works too.
	joiners = "system:bootstrappers:kubeadm:default-node-token"
	// joinName is the one component that is ours whoever made its objects, since they say where the plane is.
	joinName  = "join"
	relayName = "shardplane-relay"
	trustDir  = "/etc/shardplane/trust"
	nonRoot   = 65532
)

// AddOns names the components that status reports on.
var AddOns = []string{"coredns", "kube-proxy", "konnectivity-agent"}

// Input is all that the objects depend on.
type Input struct {
	Plane *plane.Plane
	// Trust has the authorities of the plane's API, in PEM.
	Trust []byte
	// Mirror and ToolsImage are those that the plane's apiservers are pinned to.
	Mirror, ToolsImage string
}

// Digest is equal for two inputs if they give the same objects for the same data.
func (in Input) Digest() string {
	spec, _ := json.Marshal(in.Plane.Spec) // it was read from JSON
	rec := in.Plane.Record
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(spec, in.Trust, in.Mirror, in.ToolsImage, rec.Addresses, rec.Versions().AddOns, rec.Restores.Layout)))
}

type values struct {
	Documents                                documents
	Endpoint                                 string
	Trust                                    []byte
	TrustDir                                 string
	DNSAddress                               string
	Joiners, KubeletClient, KonnectivityUser string
	// These are one workload's.
	Image     string
	Args      []string
	Resources *corev1.ResourceRequirements
	// pods is nil for a workload that needs its image's user.
	pods *component.PodDefaults
}

// part is one component's objects. Those of one that is off are what there is to delete.
type part struct {
	name    string
	on      bool
	objects []client.Object
}

func (in Input) parts() ([]part, error) {
	p := in.Plane
	images, addOns := p.Images(in.Mirror), p.Spec.AddOns
	documents, err := in.documents()
	if err != nil {
		return nil, err
	}
	common := values{
		Documents: documents, Endpoint: p.Endpoint(), Trust: in.Trust, TrustDir: trustDir, DNSAddress: p.DNSAddress().String(),
		Joiners: joiners, KubeletClient: credentials.KubeletClientName, KonnectivityUser: credentials.KonnectivityName,
	}
	workload := func(image string, resources *corev1.ResourceRequirements, args ...string) values {
		v := common
		v.Image, v.Resources, v.Args = image, resources, kubeflags.Literal(args)
		return v
	}
	restricted := func(v values) values {
		v.pods = &component.PodDefaults{RunAsUser: new(int64(nonRoot)), RunAsGroup: new(int64(nonRoot))}
		return v
	}
	var parts []part
	var errs []error
	add := func(name string, on bool, templates fs.FS, v values) {
		builder := component.Builder{Scheme: clientgoscheme.Scheme, Namespace: metav1.NamespaceSystem, Labels: map[string]string{OwnedLabel: "true"}, Pods: v.pods}
		if plan, err := builder.Build(component.New(name, templates, v)); err != nil {
			errs = append(errs, err)
		} else {
			parts = append(parts, part{name, on, plan.Objects()})
		}
	}
	add(joinName, true, assets.Join, common)
	add("kubelet-config", true, assets.KubeletConfig, common)
	add("kube-proxy", ptr.Deref(addOns.KubeProxy.Enabled, true), assets.KubeProxy,
		workload(images.KubeProxy, addOns.KubeProxy.Resources, kubeflags.KubeProxy(p)...))
	add("konnectivity-agent", p.Konnectivity() && p.Record.Addresses.Tunnel != "", assets.KonnectivityAgent,
		restricted(workload(images.KonnectivityAgent, addOns.Konnectivity.Resources, kubeflags.KonnectivityAgent(p)...)))
	add(relayName, in.relayArgs() != nil, assets.NodeRelay,
		restricted(workload(cmp.Or(p.Spec.Images.Relay, p.Spec.Images.Shardplane, in.ToolsImage), nil, in.relayArgs()...)))
	add("coredns", ptr.Deref(addOns.CoreDNS.Enabled, true), assets.CoreDNS, workload(images.CoreDNS, addOns.CoreDNS.Resources))
	return parts, errors.Join(errs...)
}

// Objects returns those of every component that is on.
func (in Input) Objects() (objects []client.Object, _ error) {
	parts, err := in.parts()
	for _, part := range parts {
		if part.on {
			objects = append(objects, part.objects...)
		}
	}
	return objects, err
}
