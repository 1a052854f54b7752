package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/export"
)

// Export returns the stored spec as a new plane that starts from a backup. It reads no Secret unless asked to.
func (p *Plane) Export(restore export.Restore, secrets bool) (*export.Export, error) {
	hcp, err := p.layout.Dir.Spec()
	if err != nil {
		return nil, err
	}
	hcp.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	objects := []runtime.Object{hcp}
	if secrets {
		found, err := readSecrets(string(p.layout.Dir.Secrets()), hcp.Namespace)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	source := export.Source{Plane: hcp.Name, Secrets: secrets, Restore: &restore, Local: true}
	for _, o := range objects {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		if err != nil {
			return nil, err
		}
		source.Objects = append(source.Objects, &unstructured.Unstructured{Object: fields})
	}
	if hcp.Namespace != "" {
		source.Namespace = &unstructured.Unstructured{}
		source.Namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
		source.Namespace.SetName(hcp.Namespace)
	}
	return export.Of(source)
}

// readSecrets makes a Secret of each directory in dir, with a key for each of its files.
func readSecrets(dir, namespace string) (secrets []runtime.Object, err error) {
	names, err := entriesOf(dir, fs.FileMode.IsDir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if validation.IsDNS1123Subdomain(name) != nil {
			return nil, fmt.Errorf("%s: a Secret's name has only lower-case letters, digits, dashes and dots; rename or remove the directory", path)
		}
		keys, err := entriesOf(path, fs.FileMode.IsRegular)
		if err != nil {
			return nil, err
		}
		data := map[string][]byte{}
		for _, key := range keys {
			if validation.IsConfigMapKey(key) != nil {
				return nil, fmt.Errorf("%s: a Secret's key has only letters, digits, dashes, underscores and dots; rename or remove the file", filepath.Join(path, key))
			}
			if data[key], err = os.ReadFile(filepath.Join(path, key)); err != nil {
				return nil, err
			}
		}
		secrets = append(secrets, &corev1.Secret{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace}, Data: data,
		})
	}
	return secrets, nil
}

// entriesOf follows links. A directory that does not exist is empty.
func entriesOf(dir string, wanted func(fs.FileMode) bool) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		info, err := os.Stat(filepath.Join(dir, e.Name()))
		if err != nil {
			return nil, err
		}
		if wanted(info.Mode()) {
			names = append(names, e.Name())
		}
	}
	return names, nil
}
