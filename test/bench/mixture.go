package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// mixture makes the same objects in every run: Pods, ConfigMaps of text, and Secrets that do not compress.
type mixture struct {
	*rand.Rand
	noise *rand.ChaCha8
	count int64
}

// fill writes objects until the database has the size, and returns how many.
func fill(ctx context.Context, conn *grpc.ClientConn, keyPrefix string, bytes int64) (count int64, _ error) {
	const maxOps, maxBytes = 128, 1 << 20 // what etcd takes in one transaction
	noise, codec := rand.NewChaCha8([32]byte{}), protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	m := mixture{Rand: rand.New(noise), noise: noise}
	for {
		status, err := pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		if err != nil || status.DbSize >= bytes {
			return m.count, err
		}
		var txn pb.TxnRequest
		for size := 0; size < maxBytes && len(txn.Success) < maxOps; {
			key, object := m.next()
			value, err := runtime.Encode(codec, object)
			if err != nil {
				return 0, err
			}
			size, txn.Success = size+len(value), append(txn.Success, etcdcluster.Put(keyspace.Root(keyPrefix)+key, value, 0))
		}
		if _, err := pb.NewKVClient(conn).Txn(ctx, &txn); err != nil {
			return 0, err
		}
	}
}

func (m *mixture) next() (key string, object runtime.Object) {
	m.count++
	app := m.word() + "-" + m.word()
	meta := metav1.ObjectMeta{
		Namespace: fmt.Sprint("team-", m.IntN(200)), Name: fmt.Sprintf("%s-%s-%d", app, m.hex(5), m.count), UID: types.UID(m.hex(18)),
		CreationTimestamp: metav1.Unix(1.7e9+m.count, 0), Labels: map[string]string{"app.kubernetes.io/name": app, "pod-template-hash": m.hex(5)},
	}
	path, kind := "/"+meta.Namespace+"/"+meta.Name, func(name string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: name} }
	secret := func(size int) (string, runtime.Object) {
		return "secrets" + path, &corev1.Secret{TypeMeta: kind("Secret"), ObjectMeta: meta, Data: map[string][]byte{"data": m.bytes(size)}}
	}
	switch percent := m.IntN(100); {
	case percent < 65:
		return "pods" + path, m.pod(&corev1.Pod{TypeMeta: kind("Pod"), ObjectMeta: meta})
	case percent < 85:
		var text strings.Builder
		for size := 256 << m.IntN(8); text.Len() < size; {
			fmt.Fprintf(&text, "%s:\n  %s_%s: %d\n", m.word(), m.word(), m.word(), m.IntN(1000))
		}
		return "configmaps" + path, &corev1.ConfigMap{TypeMeta: kind("ConfigMap"), ObjectMeta: meta, Data: map[string]string{"config.yaml": text.String()}}
	case percent < 99:
		return secret(512 + m.IntN(4<<10))
	}
	return secret(16<<10 + m.IntN(128<<10)) // as a Helm release is
}

func (m *mixture) pod(p *corev1.Pod) *corev1.Pod {
	var fields strings.Builder
	p.Spec.NodeName, p.Status.Phase, p.Status.PodIP = fmt.Sprint("node-", m.IntN(500)), corev1.PodRunning, fmt.Sprintf("10.244.%d.%d", m.IntN(256), m.IntN(256))
	for range 1 + m.IntN(3) {
		c := corev1.Container{Name: m.word(), Image: "registry.example.com/" + m.word() + "@sha256:" + m.hex(32), TerminationMessagePath: corev1.TerminationMessagePathDefault}
		fmt.Fprintf(&fields, `"k:{\"name\":\"%s\"}":{".":{},"f:image":{},"f:imagePullPolicy":{},"f:name":{},"f:resources":{},"f:terminationMessagePath":{},"f:env":{`, c.Name)
		for range 4 + m.IntN(24) {
			name := strings.ToUpper(m.word() + "_" + m.word())
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: m.word() + "." + p.Namespace + ".svc.cluster.local"})
			fmt.Fprintf(&fields, `"k:{\"name\":\"%s\"}":{".":{},"f:name":{},"f:value":{}},`, name)
		}
		fields.WriteString(`".":{}}},`)
		p.Spec.Containers = append(p.Spec.Containers, c)
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, ImageID: c.Image, ContainerID: "containerd://" + m.hex(32)})
	}
	p.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: "kube-controller-manager", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", FieldsType: "FieldsV1",
		FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:containers":{` + fields.String() + `".":{}}}}`),
	}}
	return p
}

var words = strings.Fields(`api auth billing broker cache cart catalog checkout cluster config database endpoint gateway host index ingest
	interval ledger level limit log mail metrics orders payment pool port proxy queue region replica retry search session store timeout token worker`)

func (m *mixture) word() string { return words[m.IntN(len(words))] }

func (m *mixture) hex(bytes int) string { return hex.EncodeToString(m.bytes(bytes)) }

func (m *mixture) bytes(size int) []byte {
	data := make([]byte, size)
	_, _ = m.noise.Read(data) // it never fails
	return data
}
