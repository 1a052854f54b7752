package packed

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unique"

	"github.com/klauspost/compress/s2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// object is what an informer holds, and hands to event handlers. Only its namespace, name and version can be read.
type object struct {
	// All share one blank, as an ObjectMeta each would be a third of the cache.
	*metav1.ObjectMeta
	namespace  unique.Handle[string]
	dictionary *s2.Dict
	// text is the name, the version and the compressed object, in one piece for the garbage collector to mark.
	text                string
	nameEnd, versionEnd uint32
}

var blank = &metav1.ObjectMeta{}

func (o *object) GetNamespace() string       { return o.namespace.Value() }
func (o *object) GetName() string            { return o.text[:o.nameEnd] }
func (o *object) GetResourceVersion() string { return o.text[o.nameEnd:o.versionEnd] }

// GetObjectMeta is what client-go takes an object's key and version from.
func (o *object) GetObjectMeta() metav1.Object { return o }

func (*object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (o *object) DeepCopyObject() runtime.Object { return new(*o) }

// message is a kind of Kubernetes' own. Others are kept as JSON.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func pack(from client.Object, known *dictionaries) (*object, error) {
	var plain []byte
	var err error
	if m, ok := from.(message); ok {
		plain, err = m.Marshal()
	} else {
		plain, err = json.Marshal(from)
	}
	if err != nil {
		return nil, err
	}
	dictionary, name, version := known.like(from, plain), from.GetName(), from.GetResourceVersion()
	return &object{
		ObjectMeta: blank, namespace: unique.Make(from.GetNamespace()), dictionary: dictionary,
		text: name + version + string(dictionary.Encode(nil, plain)), nameEnd: uint32(len(name)), versionEnd: uint32(len(name) + len(version)),
	}, nil
}

// unpack fills in an empty object.
func (o *object) unpack(into client.Object) error {
	plain, err := o.dictionary.Decode(nil, []byte(o.text[o.versionEnd:]))
	if m, ok := into.(message); ok && err == nil {
		err = m.Unmarshal(plain)
	} else if err == nil {
		err = json.Unmarshal(plain, into)
	}
	if err != nil {
		return fmt.Errorf("unpack %T %s/%s: %w", into, o.GetNamespace(), o.GetName(), err)
	}
	return nil
}

// maxFamilies bounds the dictionaries, as users choose the names of shards.
const maxFamilies = 256

// family is the objects that look alike, such as the Pods etcd-events-N of all planes.
type family struct {
	kind reflect.Type
	stem string
}

// dictionaries has the first object of each family, against which the rest are compressed.
type dictionaries struct {
	mu    sync.Mutex
	first map[family]*s2.Dict
}

func (d *dictionaries) like(o client.Object, plain []byte) *s2.Dict {
	words := strings.SplitN(o.GetName(), "-", 3)
	key := family{reflect.TypeOf(o), strings.TrimRight(strings.Join(words[:min(len(words), 2)], "-"), "0123456789")}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.first[key] == nil && len(d.first) >= maxFamilies {
		key.stem = ""
	}
	if d.first[key] == nil {
		d.first[key] = s2.MakeDict(append(make([]byte, s2.MinDictSize), plain...), nil)
	}
	return d.first[key]
}
