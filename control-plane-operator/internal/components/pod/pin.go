package pod

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// These give a pod the record's TemplateHash and Restart for the template that it came from.
const (
	hashAnnotation    = record.TemplateHashAnnotation
	restartAnnotation = record.RestartAnnotation
)

// HashOf returns the TemplateHash that a template had when it was the wanted one.
func HashOf(template *corev1.PodTemplateSpec) string { return template.Annotations[hashAnnotation] }

// StampOf returns the Stamp of the record that a template was made for.
func StampOf(template *corev1.PodTemplateSpec) string {
	return record.Workload{TemplateHash: HashOf(template), Restart: template.Annotations[restartAnnotation]}.Stamp()
}

// unpinned holds the place of the tools image while a template is hashed.
const unpinned = "shardplane"

// Pin fills in the tools image, and returns what the record should now say of the workload.
//
// A template that is otherwise unchanged keeps the image that it has, so that a new operator
// restarts nothing. One that changes anyway takes the operator's. While the record says so, earlier
// takes the template's place.
func Pin(template *corev1.PodTemplateSpec, known record.Workload, fleet Fleet, earlier *corev1.PodTemplateSpec) (record.Workload, error) {
	hash, err := digest(template, fleet)
	if err != nil {
		return known, err
	}
	if known.Pending = ""; hash != known.TemplateHash {
		known.TemplateHash, known.ToolsImage, known.Mirror = hash, fleet.ToolsImage, fleet.Mirror
		known.Instead, known.Rejected = "", ""
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, hashAnnotation, known.TemplateHash)
	for _, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range containers {
			if containers[i].Image == unpinned {
				containers[i].Image = known.ToolsImage
			}
		}
	}
	obey(template, known, earlier)
	return known, nil
}

// Keep puts running in the template's place, and returns a record that says which one it replaces.
func Keep(template *corev1.PodTemplateSpec, known record.Workload, fleet Fleet, running, earlier *corev1.PodTemplateSpec) (_ record.Workload, err error) {
	known.Pending, err = digest(template, fleet)
	running.DeepCopyInto(template)
	obey(template, known, earlier)
	return known, err
}

// obey carries out the requests to go back and to restart.
func obey(template *corev1.PodTemplateSpec, known record.Workload, earlier *corev1.PodTemplateSpec) {
	if known.Instead != "" && earlier != nil {
		earlier.DeepCopyInto(template)
	}
	if known.Restart != "" {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, restartAnnotation, known.Restart)
	}
}

// digest covers the mirror, as the tools image that a template is pinned to may be out of reach after it has changed.
func digest(template *corev1.PodTemplateSpec, fleet Fleet) (string, error) {
	data, err := json.Marshal(template)
	sum := sha256.Sum256(append(data, fleet.Mirror...))
	return fmt.Sprintf("%x", sum[:8]), err
}
