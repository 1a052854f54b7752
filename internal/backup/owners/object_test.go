package owners

import (
	"bytes"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestOnlyTheMetadataChangesInAnyEncoding(t *testing.T) {
	s := scheme.Scheme
	for name, encoder := range map[string]runtime.Encoder{
		"protobuf": protobuf.NewSerializer(s, s),
		"JSON":     json.NewSerializerWithOptions(json.DefaultMetaFactory, s, s, json.SerializerOptions{}),
		"CBOR":     cbor.NewSerializer(s, s),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			pod := &corev1.Pod{
				TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
				ObjectMeta: metav1.ObjectMeta{Name: "a", OwnerReferences: []metav1.OwnerReference{{Name: "owner", UID: "1"}}},
				Spec:       corev1.PodSpec{NodeName: "<b>", ActiveDeadlineSeconds: new(int64(1<<53 + 1))},
			}
			var stored bytes.Buffer
			g.Expect(encoder.Encode(pod, &stored)).To(Succeed())
			meta, is := dependentIn(stored.Bytes())
			g.Expect(is).To(BeTrue())
			g.Expect(meta).To(Equal(pod.ObjectMeta))

			pod.OwnerReferences = nil
			changed, kind, err := withMetadata(stored.Bytes(), pod.ObjectMeta)
			g.Expect(kind, err).To(Equal("Pod"))
			g.Expect(runtime.Decode(scheme.Codecs.UniversalDeserializer(), changed)).To(Equal(pod))
			g.Expect(mayHaveOwners(changed)).To(BeFalse())

			_, is = dependentIn(stored.Bytes()[:stored.Len()/2])
			g.Expect(is).To(BeFalse(), "a damaged value is passed over")
		})
	}
}
