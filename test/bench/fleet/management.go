package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	cpo "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/test/internal/prom"
)

const (
	operatorNamespace = "shardplane-system"
	operatorName      = "control-plane-operator"
	nodes             = 100
	storageClass      = "standard"
)

// management is a real apiserver that has what `shardplane install` applies, and no controllers.
type management struct {
	admin *rest.Config
	// cached and informers are set once the simulation runs.
	live, cached client.Client
	informers    cache.Informers
	audit        auditLog
}

func startManagement(ctx context.Context, work string) (_ *management, stop func(), _ error) {
	m, policy := &management{audit: auditLog{path: filepath.Join(work, "audit.log")}}, filepath.Join(work, "audit.yaml")
	if err := errors.Join(v1alpha1.AddToScheme(scheme.Scheme), os.WriteFile(policy, []byte(auditPolicy), 0o600)); err != nil {
		return nil, nil, err
	}
	etcd, err := startEtcd(ctx, filepath.Join(work, "management"))
	if err != nil {
		return nil, nil, err
	}
	var stopAPI func() error
	if m.admin, stopAPI, err = testenv.StartAPIServer(testenv.Options{
		EtcdURL: "http://" + etcd.Clients[0].Addr().String(),
		CRDs:    append(prom.CRDs(), crd.All()...),
		Flags:   []string{"--audit-policy-file=" + policy, "--audit-log-path=" + m.audit.path, "--audit-log-maxsize=100000"},
	}); err != nil {
		etcd.Close()
		return nil, nil, err
	}
	stop = func() {
		reportDeath(stopAPI())
		etcd.Close()
	}
	m.admin.QPS = -1
	if m.live, err = client.New(m.admin, client.Options{}); err == nil {
		err = errors.Join(m.install(ctx), m.furnish(ctx))
	}
	if err != nil {
		stop()
		return nil, nil, err
	}
	return m, stop, nil
}

func (m *management) install(ctx context.Context) error {
	var manifests bytes.Buffer
	if err := cpo.WriteManifests(&manifests, cpo.InstallOptions{}); err != nil {
		return err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(&manifests); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := m.live.Create(ctx, &object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
}

func nodeName(i int) string { return fmt.Sprint("node-", i%nodes) }

func (m *management) furnish(ctx context.Context) error {
	class := &storagev1.StorageClass{Provisioner: "example.com/simulated", ObjectMeta: metav1.ObjectMeta{
		Name: storageClass, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
	}}
	return errors.Join(m.live.Create(ctx, class), each(0, nodes, func(i int) error {
		return m.live.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: nodeName(i)},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}))
}

// as returns the configuration of a service account, with the rights that it has been given.
func (m *management) as(ctx context.Context, namespace, name string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	err := m.live.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, request)
	config := rest.CopyConfig(m.admin)
	config.BearerToken = request.Status.Token
	return config, err
}

// reportDeath says that an apiserver did not last, which explains the figures.
func reportDeath(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}
