package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"

	"github.com/shardplane/shardplane/internal/local/layout"
)

const name, namespace = "hello", metav1.NamespaceDefault

const customGroup = "tekton.dev"

// object is one thing that the demo creates, and the shard in which it must land.
type object struct{ kind, resource, shard string }

var objects = []object{
	{"ConfigMap", "configmaps", "default"},
	{"Event", "events", "events"},
	{"Lease", "leases", "leases"},
	{"TaskRun", customGroup + "/taskruns", "pipelines"},
}

// showRouting writes through the apiserver, and looks for the results behind it in every shard.
func showRouting(ctx context.Context, c cli) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	plane, err := layout.Dir(c.dir).Load()
	if err != nil {
		return err
	}
	fmt.Printf("\nCreating a ConfigMap, an Event, a Lease and a custom TaskRun called %s, then reading each shard's etcd:\n", name)
	if err := create(ctx, plane.Dir.Kubeconfig()); err != nil {
		return err
	}
	keys := make([]string, len(objects))
	for i, o := range objects {
		keys[i] = strings.Join([]string{plane.Record.KeyPrefix, o.resource, namespace, name}, "/")
	}
	holders, err := find(ctx, plane, keys)
	if err != nil {
		return err
	}

	var misplaced []error
	rows := "KIND\tKEY\t" + strings.Join(plane.ShardNames(), "\t") + "\n"
	for i, o := range objects {
		cells := []string{o.kind, keys[i]}
		for _, shard := range plane.ShardNames() {
			if slices.Contains(holders[i], shard) {
				cells = append(cells, "found")
			} else {
				cells = append(cells, "-")
			}
		}
		rows += strings.Join(cells, "\t") + "\n"
		if !slices.Equal(holders[i], []string{o.shard}) {
			misplaced = append(misplaced, fmt.Errorf("the %s belongs in shard %s alone, and is in %v", o.kind, o.shard, holders[i]))
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err = table.Write([]byte(rows))
	if err := errors.Join(err, table.Flush(), errors.Join(misplaced...)); err != nil {
		return err
	}
	fmt.Println("Each is in its own shard and in no other.")
	return nil
}

func create(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	meta, options := metav1.ObjectMeta{Name: name}, metav1.CreateOptions{}
	about := corev1.ObjectReference{Kind: "ConfigMap", Namespace: namespace, Name: name}
	_, configMapErr := api.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, options)
	_, eventErr := api.CoreV1().Events(namespace).Create(ctx, &corev1.Event{ObjectMeta: meta, InvolvedObject: about, Reason: "Demo"}, options)
	_, leaseErr := api.CoordinationV1().Leases(namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: meta}, options)
	return errors.Join(configMapErr, eventErr, leaseErr, createTaskRun(ctx, api.Discovery().RESTClient()))
}

// createTaskRun first defines the kind, as installing Tekton would.
func createTaskRun(ctx context.Context, api rest.Interface) error {
	post := func(path, object string) error {
		return api.Post().AbsPath(path).SetHeader("Content-Type", "application/yaml").Body([]byte(object)).Do(ctx).Error()
	}
	if err := post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `
metadata: {name: taskruns.`+customGroup+`}
spec:
  group: `+customGroup+`
  scope: Namespaced
  names: {kind: TaskRun, plural: taskruns}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`); err != nil {
		return err
	}
	untilServed := wait.Backoff{Duration: 100 * time.Millisecond, Steps: 300}
	return retry.OnError(untilServed, apierrors.IsNotFound, func() error {
		return post("/apis/"+customGroup+"/v1/namespaces/"+namespace+"/taskruns", "{apiVersion: "+customGroup+"/v1, kind: TaskRun, metadata: {name: "+name+"}}")
	})
}

// find returns, for each key, the shards that hold it.
func find(ctx context.Context, plane *layout.Plane, keys []string) ([][]string, error) {
	holders := make([][]string, len(keys))
	for _, s := range plane.Shards {
		tls, err := plane.ClientFiles(s).ClientTLS()
		if err != nil {
			return nil, err
		}
		etcd, err := clientv3.New(clientv3.Config{Endpoints: plane.Endpoints(s), TLS: tls, Logger: zap.NewNop()})
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(keys) && err == nil; i++ {
			var found *clientv3.GetResponse
			if found, err = etcd.Get(ctx, keys[i]); err == nil && found.Count > 0 {
				holders[i] = append(holders[i], s.Name)
			}
		}
		if err := errors.Join(err, etcd.Close()); err != nil {
			return nil, fmt.Errorf("read shard %s: %w", s.Name, err)
		}
	}
	return holders, nil
}
