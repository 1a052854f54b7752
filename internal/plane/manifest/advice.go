package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Running returns the plane that an edit is for.
type Running func() (*v1alpha1.HostedControlPlane, error)

// isAdvice reports whether a file is a block of shards, or the comments alone which say that none is needed.
func isAdvice(data []byte, documents []*yaml.Node) bool {
	if len(documents) != 1 {
		return len(documents) == 0 && bytes.Contains(data, []byte("#"))
	}
	fields := entries(resolve(documents[0]))
	return len(fields) == 1 && fields[0].key.Value == "shards"
}

// pasteInto returns the running plane as a document, with the block in place of its shards.
func pasteInto(running Running, block []*yaml.Node) ([]*yaml.Node, error) {
	hcp, err := running()
	if err != nil {
		return nil, err
	}
	edited := v1alpha1.HostedControlPlane{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: hcp.Name},
		Spec:       *hcp.Spec.DeepCopy(),
	}
	if len(block) > 0 {
		edited.Spec.Etcd.Managed = cmp.Or(edited.Spec.Etcd.Managed, &v1alpha1.ManagedEtcdSpec{})
		edited.Spec.Etcd.Managed.Shards = nil
	}
	text, err := json.Marshal(edited)
	if err != nil {
		return nil, err
	}
	documents, _ := parseJSON(text) // it is JSON
	for _, shards := range block {
		managed := lookup(lookup(lookup(resolve(documents[0]), "spec"), "etcd"), "managed")
		managed.Content = append(managed.Content, resolve(shards).Content...)
	}
	return documents, nil
}
