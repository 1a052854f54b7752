package manifest

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const hyperShiftVersion = "hypershift.openshift.io/v1beta1"

// planeKinds are the kinds that describe a plane, by apiVersion.
var planeKinds = map[string][]string{
	v1alpha1.GroupVersion.String(): {v1alpha1.Kind},
	hyperShiftVersion:              {"HostedCluster", "HostedControlPlane"},
}

// candidate is an object of any kind in a file.
type candidate struct {
	node             *yaml.Node
	apiVersion, kind string
}

func (c candidate) fromHyperShift() bool { return c.apiVersion == hyperShiftVersion }

func (c candidate) String() string {
	name := lookup(lookup(c.node, "metadata"), "name").Value
	return printable(fmt.Sprintf("%s %q (%s)", c.kind, name, c.apiVersion))
}

func (c candidate) isPlane() bool { return slices.Contains(planeKinds[c.apiVersion], c.kind) }

func skipped(objects []candidate) (notes []string) {
	for _, c := range objects {
		notes = append(notes, "skipped "+c.String())
	}
	return notes
}

// findPlane picks the file's one plane, and notes each other object.
func findPlane(objects []candidate, found *report) (candidate, []string) {
	planes, others := split(objects, candidate.isPlane)
	switch {
	case len(planes) == 1:
		return planes[0], skipped(others)
	case len(planes) > 1:
		found.add("", "it holds %d planes, %s; pass a file with one", len(planes), summarize(planes))
	case len(others) > 0:
		found.add("", "it holds no plane, only %s; %s", summarize(others), adviseKind(others))
	case found.empty():
		found.add("", "it is empty; %s", adviseKind(nil))
	}
	return candidate{}, nil
}

func split(objects []candidate, wanted func(candidate) bool) (taken, left []candidate) {
	for _, c := range objects {
		if wanted(c) {
			taken = append(taken, c)
		} else {
			left = append(left, c)
		}
	}
	return taken, left
}

// candidates lists the objects in nodes, and those inside each List.
func candidates(nodes []*yaml.Node, found *report) []candidate {
	var all []candidate
	for _, n := range nodes {
		n = resolve(n)
		c := candidate{n, lookup(n, "apiVersion").Value, lookup(n, "kind").Value}
		switch items := lookup(n, "items"); {
		case n.Kind != yaml.MappingNode:
			found.add(line(n), "this is not a Kubernetes object; write a mapping with apiVersion, kind and metadata")
		case strings.HasSuffix(c.kind, "List") && items.Kind == yaml.SequenceNode:
			all = append(all, candidates(items.Content, found)...)
		case c.kind == "":
			found.add(line(n), "this object has no kind; %s", adviseKind(nil))
		case c.apiVersion == "":
			found.add(line(n), "this object has no apiVersion; %s", adviseKind(nil))
		default:
			all = append(all, c)
		}
	}
	return all
}

// lookup returns a mapping's value for a key, or an empty node.
func lookup(n *yaml.Node, key string) *yaml.Node {
	for _, e := range slices.Backward(entries(n)) {
		if e.key.Value == key {
			return e.value
		}
	}
	return &yaml.Node{}
}

func summarize(objects []candidate) string {
	const most = 3
	var names []string
	for _, c := range objects[:min(len(objects), most)] {
		names = append(names, c.String())
	}
	if len(objects) > most {
		names = append(names, fmt.Sprintf("%d more", len(objects)-most))
	}
	return strings.Join(names, " and ")
}

func adviseKind(objects []candidate) string {
	for _, c := range objects {
		apiVersion := v1alpha1.GroupVersion.String()
		if strings.HasPrefix(c.apiVersion, "hypershift.") {
			apiVersion = hyperShiftVersion
		}
		if kind, ok := nearest(c.kind, planeKinds[apiVersion]); ok {
			return fmt.Sprintf("did you mean apiVersion %s and kind %s?", apiVersion, kind)
		}
	}
	return fmt.Sprintf("a plane has apiVersion %s and kind %s", v1alpha1.GroupVersion, v1alpha1.Kind)
}
