package operator

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

// OldestManagementCluster is the first Kubernetes version that can compile the CRD's validation rules.
const OldestManagementCluster = "1.32"

// Install applies what WriteManifests writes, and returns once the operator is ready or ctx ends.
// It calls step as it starts each part.
func Install(ctx context.Context, config *rest.Config, o InstallOptions, step func(string)) error {
	o = o.withDefaults()
	objects, err := o.objects()
	if err != nil {
		return err
	}
	if err := checkVersion(ctx, config); err != nil {
		return err
	}
	c, err := client.New(config, client.Options{Scheme: components.NewScheme()})
	if err != nil {
		return err
	}
	if err := checkSelector(ctx, c, o); err != nil {
		return err
	}
	monitoring, err := o.build(assets.FleetMonitoring)
	if err != nil {
		return err
	}
	step("Applying the operator's objects")
	if o.Monitoring {
		err = checkMonitoring(c, monitoring)
	} else {
		err = removeMonitoring(ctx, c, monitoring)
	}
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := apply(ctx, c, object); err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetObjectKind().GroupVersionKind().Kind, object.GetName(), err)
		}
	}
	step("Waiting for the operator")
	var waitingFor string
	err = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		cause, err := notReady(ctx, c, o.Namespace)
		if err == nil {
			waitingFor = cause
		}
		return cause == "" && err == nil, err
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("everything is applied, but the operator is not ready: %s", waitingFor)
	}
	return err
}

func checkVersion(ctx context.Context, config *rest.Config) error {
	cluster, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	info, err := cluster.ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	running, err := version.ParseGeneric(info.GitVersion)
	if err == nil && running.LessThan(version.MustParseGeneric(OldestManagementCluster)) {
		return fmt.Errorf("the cluster runs Kubernetes %s, and Shardplane's CRD needs %s or later; upgrade the cluster first", info.GitVersion, OldestManagementCluster)
	}
	return err
}

// checkSelector keeps a forgotten flag from giving one operator the planes of another.
func checkSelector(ctx context.Context, c client.Client, o InstallOptions) error {
	var d appsv1.Deployment
	if err := c.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: deploymentName}, &d); err != nil || o.PlaneSelector != "" {
		return client.IgnoreNotFound(err)
	}
	for _, arg := range d.Spec.Template.Spec.Containers[0].Args {
		if selector, _ := strings.CutPrefix(arg, "--plane-selector="); selector != arg && selector != "" {
			return fmt.Errorf("--plane-selector: the operator in %s has %q, and would take every plane without it; give it again, or uninstall that operator first", o.Namespace, selector)
		}
	}
	return nil
}

// checkMonitoring fails, before anything is changed, in a cluster that lacks a kind of objects.
func checkMonitoring(c client.Client, objects []client.Object) error {
	for _, object := range objects {
		kind := object.GetObjectKind().GroupVersionKind()
		if _, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			return fmt.Errorf("--monitoring: the cluster has no %s; install Prometheus Operator's CRDs first", kind.GroupKind())
		} else if err != nil {
			return err
		}
	}
	return nil
}

// removeMonitoring deletes what an earlier installation with Monitoring has left.
func removeMonitoring(ctx context.Context, c client.Client, objects []client.Object) error {
	for _, object := range objects {
		if err := c.Delete(ctx, object); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("delete %s: %w", object.GetName(), err)
		}
	}
	return nil
}

// apply sends exactly what WriteManifests would print for the object.
func apply(ctx context.Context, c client.Client, object client.Object) error {
	var document bytes.Buffer
	if err := component.WriteYAML(&document, []client.Object{object}); err != nil {
		return err
	}
	var u unstructured.Unstructured
	if err := yaml.Unmarshal(document.Bytes(), &u); err != nil {
		return err
	}
	return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(&u), client.FieldOwner("shardplane-install"), client.ForceOwnership)
}

// notReady says what the installation still waits for, or nothing.
func notReady(ctx context.Context, c client.Client, namespace string) (string, error) {
	for _, wanted := range crd.All() {
		var definition apiextensionsv1.CustomResourceDefinition
		if err := c.Get(ctx, client.ObjectKeyFromObject(wanted), &definition); apierrors.IsNotFound(err) {
			return "", fmt.Errorf("the cluster has no %s CRD; install without --operator-only", wanted.Spec.Names.Kind)
		} else if err != nil {
			return "", err
		}
		if definition.Status.AcceptedNames.Kind == "" {
			return "the CRDs are not served yet", nil
		}
	}
	var d appsv1.Deployment
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: deploymentName}, &d); err != nil {
		return "", err
	}
	if s := d.Status; s.ObservedGeneration == d.Generation && s.AvailableReplicas > 0 && s.UpdatedReplicas == s.Replicas {
		return "", nil
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels)); err != nil {
		return "", err
	}
	for i := range pods.Items {
		if trouble := stateful.Trouble(&pods.Items[i]); trouble != "" {
			return pods.Items[i].Name + " " + trouble, nil
		}
	}
	return fmt.Sprintf("see kubectl describe -n %s deployment/%s", namespace, deploymentName), nil
}
