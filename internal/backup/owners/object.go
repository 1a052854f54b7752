package owners

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	cbor "k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	kjson "sigs.k8s.io/json"
)

// How kube-apiserver begins a value that is not JSON.
const (
	protobufMagic = "k8s\x00"
	cborMagic     = "\xd9\xd9\xf7"
)

// The numbers of protobuf's fields: in runtime.Unknown, in any kind, and in ObjectMeta.
const (
	rawField             = 2
	metadataField        = 1
	ownerReferencesField = 13
)

var errNoObject = errors.New("it is not a Kubernetes object")

// mayHaveOwners rules most objects out, without decoding or copying them.
func mayHaveOwners(value []byte) bool {
	if envelope, is := bytes.CutPrefix(value, []byte(protobufMagic)); is {
		_, metadata, _ := cutField(rawOf(envelope), metadataField)
		_, ref, _ := cutField(metadata, ownerReferencesField)
		return ref != nil
	}
	return bytes.Contains(value, []byte("ownerReferences"))
}

func rawOf(envelope []byte) []byte {
	_, raw, _ := cutField(envelope, rawField)
	return raw
}

// cutField splits a protobuf message around the first field of that number. body is nil if there is none.
func cutField(message []byte, field protowire.Number) (before, body, after []byte) {
	for rest := message; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			break
		}
		if number == field && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(rest)
			body, _ = protowire.ConsumeBytes(rest[tag:])
			return message[:len(message)-len(rest)], body, rest[size:]
		}
		rest = rest[size:]
	}
	return message, nil, nil
}

// metadataOf decodes that of a stored object of any kind.
func metadataOf(value []byte) (meta metav1.ObjectMeta, err error) {
	if envelope, is := bytes.CutPrefix(value, []byte(protobufMagic)); is {
		_, metadata, _ := cutField(rawOf(envelope), metadataField)
		err = meta.Unmarshal(metadata)
		return meta, err
	}
	var object metav1.PartialObjectMetadata
	err = decodeJSON(value, &object)
	return object.ObjectMeta, err
}

// decodeJSON also reads CBOR, as which a feature gate has custom resources stored.
func decodeJSON(value []byte, into any) (err error) {
	if bytes.HasPrefix(value, []byte(cborMagic)) {
		var object map[string]any
		if err := cbor.Unmarshal(value, &object); err != nil {
			return err
		}
		if value, err = json.Marshal(object); err != nil {
			return err
		}
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(value, into)
}

// withMetadata returns a stored object with other metadata and all else as it was, and the object's kind.
// CBOR becomes JSON, which every apiserver reads.
func withMetadata(value []byte, meta metav1.ObjectMeta) (changed []byte, kind string, err error) {
	if envelope, is := bytes.CutPrefix(value, []byte(protobufMagic)); is {
		return protobufWithMetadata(envelope, meta)
	}
	var object map[string]json.RawMessage
	if decodeJSON(value, &object) != nil || json.Unmarshal(object["kind"], &kind) != nil {
		return nil, "", errNoObject
	}
	if object["metadata"], err = json.Marshal(meta); err != nil {
		return nil, "", err
	}
	changed, err = json.Marshal(object)
	return changed, kind, err
}

func protobufWithMetadata(envelope []byte, meta metav1.ObjectMeta) (changed []byte, kind string, _ error) {
	var object runtime.Unknown
	if object.Unmarshal(envelope) != nil {
		return nil, "", errNoObject
	}
	metadata, err := meta.Marshal()
	if err != nil {
		return nil, "", err
	}
	before, _, after := cutField(object.Raw, metadataField)
	field := protowire.AppendBytes(protowire.AppendTag(nil, metadataField, protowire.BytesType), metadata)
	object.Raw = slices.Concat(before, field, after)
	envelope, err = object.Marshal()
	return append([]byte(protobufMagic), envelope...), object.Kind, err
}
