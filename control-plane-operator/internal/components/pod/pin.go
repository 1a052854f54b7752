package pod

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/internal/record"
)

// TemplateHashAnnotation gives a pod the record's TemplateHash of the template that it came from.
const TemplateHashAnnotation = "shardplane.io/template-hash"

// unpinned holds the place of the tools image while a template is hashed.
const unpinned = "shardplane"

// Pin fills in the tools image, and returns what the record should now say of the workload.
//
// A template that is otherwise unchanged keeps the image that it has, so that a new operator
// restarts nothing. One that changes anyway takes the operator's.
func Pin(template *corev1.PodTemplateSpec, known record.Workload, fleet Fleet) (record.Workload, error) {
	data, err := json.Marshal(template)
	if err != nil {
		return known, err
	}
	sum := sha256.Sum256(data)
	if hash := fmt.Sprintf("%x", sum[:8]); hash != known.TemplateHash {
		known.TemplateHash, known.ToolsImage, known.Rejected = hash, fleet.ToolsImage, ""
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, TemplateHashAnnotation, known.TemplateHash)
	for _, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range containers {
			if containers[i].Image == unpinned {
				containers[i].Image = known.ToolsImage
			}
		}
	}
	return known, nil
}
