// Package seed fills a plane with ConfigMaps by writing them straight into its etcd, which is many
// times faster than the API. The plane must not encrypt ConfigMaps.
package seed

import (
	"context"
	"crypto/sha3"
	"encoding/hex"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

const (
	// These stay below what etcd takes in one transaction by default.
	maxOps, maxBytes = 128, 1 << 20
	inFlight         = 4
	pageBytes        = 4 << 20
	dataKey          = "data"
)

// ConfigMaps is a set of objects whose names and data follow from its fields.
type ConfigMaps struct {
	// Namespace must exist, or the API takes no other writes there.
	Namespace string
	// Size is the bytes of data in each. Its metadata adds about 120 in etcd.
	Count, Size int
}

func name(i int) string { return fmt.Sprintf("seed-%07d", i) }

// data differs between objects, so that one stored under another's name is noticed.
func (c ConfigMaps) data(name string) string {
	return hex.EncodeToString(sha3.SumSHAKE128([]byte(name), (c.Size+1)/2))[:c.Size]
}

// Write stores the set in the etcd that has the plane's ConfigMaps. keyPrefix is the apiserver's --etcd-prefix.
func (c ConfigMaps) Write(ctx context.Context, etcd *grpc.ClientConn, keyPrefix string) error {
	folder, codec := keyspace.Root(keyPrefix)+"configmaps/"+c.Namespace+"/", protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	return putAll(ctx, etcd, c.Count, c.Size, func(i int) (string, []byte, error) {
		value, err := runtime.Encode(codec, c.object(name(i)))
		return folder + name(i), value, err
	})
}

// putAll stores count entries of about that size.
func putAll(ctx context.Context, etcd *grpc.ClientConn, count, size int, entry func(i int) (key string, value []byte, err error)) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(inFlight)
	step := max(1, min(maxOps, maxBytes/(size+1)))
	for first := 0; first < count; first += step {
		writes.Go(func() error {
			var txn pb.TxnRequest
			for i := first; i < min(first+step, count); i++ {
				key, value, err := entry(i)
				if err != nil {
					return err
				}
				txn.Success = append(txn.Success, etcdcluster.Put(key, value, 0))
			}
			_, err := pb.NewKVClient(etcd).Txn(ctx, &txn)
			return err
		})
	}
	if err := writes.Wait(); err != nil {
		return fmt.Errorf("seed etcd: %w", err)
	}
	return nil
}

func (c ConfigMaps) object(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name, UID: uuid.NewUUID(), CreationTimestamp: metav1.Now()},
		Data:       map[string]string{dataKey: c.data(name)},
	}
}

// Check returns nil if the API serves the whole set with its data. It ignores other ConfigMaps.
func (c ConfigMaps) Check(ctx context.Context, api kubernetes.Interface) error {
	missing := make(map[string]bool, c.Count)
	for i := range c.Count {
		missing[name(i)] = true
	}
	for options := (metav1.ListOptions{Limit: int64(max(1, pageBytes/(c.Size+1)))}); ; {
		page, err := api.CoreV1().ConfigMaps(c.Namespace).List(ctx, options)
		if err != nil {
			return fmt.Errorf("list the seeded ConfigMaps: %w", err)
		}
		for _, got := range page.Items {
			if got.Data[dataKey] == c.data(got.Name) {
				delete(missing, got.Name)
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			break
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%d of %d seeded ConfigMaps are missing or changed", len(missing), c.Count)
	}
	return nil
}
