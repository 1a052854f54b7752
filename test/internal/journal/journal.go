// Package journal writes to a plane, notes when each write was sent and acknowledged, and judges a restore to a time by that.
package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/delay"
)

// Namespace has the journal's objects.
const Namespace = metav1.NamespacePublic

const (
	prefix, countLabel = "journal-", "count"
	gap                = 40 * time.Millisecond
)

// kinds have a writer each.
var kinds = map[string]schema.GroupVersionResource{
	"ConfigMap": {Version: "v1", Resource: "configmaps"},
	"Secret":    {Version: "v1", Resource: "secrets"},
	"Lease":     {Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
}

// State has the count of each object, by kind and name.
type State map[string]map[string]string

// entry is one write, with all that its writer's objects held after it. acknowledged is zero for one that never was.
type entry struct {
	sent, acknowledged time.Time
	objects            map[string]string
}

// Journal is writers at work.
type Journal struct {
	stop    context.CancelFunc
	writers sync.WaitGroup

	mu      sync.Mutex
	entries map[string][]entry
}

// Start has each writer create, change and delete objects, one write at a time.
func Start(ctx context.Context, config *rest.Config) *Journal {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, 10*time.Second
	api, j := dynamic.NewForConfigOrDie(config), &Journal{entries: map[string][]entry{}}
	ctx, j.stop = context.WithCancel(ctx)
	for kind, resource := range kinds {
		j.writers.Go(func() { j.write(ctx, kind, api.Resource(resource).Namespace(Namespace)) })
	}
	return j
}

// Stop returns once no write is under way.
func (j *Journal) Stop() {
	j.stop()
	j.writers.Wait()
}

// write sends each again until it is acknowledged, which gives the same state however often it is applied.
func (j *Journal) write(ctx context.Context, kind string, api dynamic.ResourceInterface) {
	objects := map[string]string{}
	for n := 0; delay.Sleep(ctx, gap); n++ {
		name, count := fmt.Sprint(prefix, n/3), fmt.Sprint(n)
		send := func() error {
			o := new(unstructured.Unstructured)
			o.SetGroupVersionKind(kinds[kind].GroupVersion().WithKind(kind))
			o.SetName(name)
			o.SetLabels(map[string]string{countLabel: count})
			_, err := api.Apply(ctx, name, o, metav1.ApplyOptions{FieldManager: "journal"})
			return err
		}
		if objects = maps.Clone(objects); n%3 == 2 && n > 15 {
			name = fmt.Sprint(prefix, n/3-4)
			send = func() error { return api.Delete(ctx, name, metav1.DeleteOptions{}) }
			delete(objects, name)
		} else {
			objects[name] = count
		}
		e := entry{sent: time.Now(), objects: objects}
		for e.acknowledged.IsZero() && ctx.Err() == nil {
			if err := send(); err == nil || apierrors.IsNotFound(err) {
				e.acknowledged = time.Now()
			} else {
				delay.Sleep(ctx, gap)
			}
		}
		j.mu.Lock()
		j.entries[kind] = append(j.entries[kind], e)
		j.mu.Unlock()
	}
}

// Judge returns how long before a time the first write was acknowledged that a state lacks, or zero. It is an error
// if the state has a write that was sent after that time, or is none that the plane was ever in.
func (j *Journal) Judge(s State, at time.Time) (lacking time.Duration, _ error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for kind := range kinds {
		entries := slices.Concat([]entry{{}}, j.entries[kind])
		i := slices.IndexFunc(entries, func(e entry) bool { return maps.Equal(e.objects, s[kind]) })
		switch {
		case i < 0:
			return 0, fmt.Errorf("the objects of kind %s never were %v", kind, s[kind])
		case entries[i].sent.After(at):
			return 0, fmt.Errorf("a write of kind %s is there that was sent %s later", kind, entries[i].sent.Sub(at))
		case i+1 < len(entries) && !entries[i+1].acknowledged.IsZero():
			lacking = max(lacking, at.Sub(entries[i+1].acknowledged))
		}
	}
	return lacking, nil
}

func (s State) add(o *unstructured.Unstructured) {
	if !strings.HasPrefix(o.GetName(), prefix) {
		return
	}
	if s[o.GetKind()] == nil {
		s[o.GetKind()] = map[string]string{}
	}
	s[o.GetKind()][o.GetName()] = o.GetLabels()[countLabel]
}

// Read returns the state of a plane.
func Read(ctx context.Context, config *rest.Config) (State, error) {
	s := State{}
	for _, resource := range kinds {
		list, err := dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			s.add(&list.Items[i])
		}
	}
	return s, nil
}

// ExtractFlags have `shardplane backup extract` print what Parse takes.
var ExtractFlags = []string{"-n", Namespace, "--kind=configmaps", "--kind=leases", "--secrets"}

// Parse returns the state in a stream of YAML.
func Parse(text string) (State, error) {
	for s, documents := (State{}), yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		o := new(unstructured.Unstructured)
		if err := documents.Decode(o); errors.Is(err, io.EOF) {
			return s, nil
		} else if err != nil {
			return nil, err
		}
		s.add(o)
	}
}

// Times draws so many between two others, and in the spans. It returns fewer if those have much less than two thirds of that time.
func Times(spans []archive.Span, from, until time.Time, count int) (times []time.Time) {
	for draws := 0; len(times) < count && draws < 2*count; draws++ {
		at := from.Add(rand.N(until.Sub(from)))
		if slices.ContainsFunc(spans, func(s archive.Span) bool { return at.After(s.From) && at.Before(s.Until) }) {
			times = append(times, at)
		}
	}
	return times
}
