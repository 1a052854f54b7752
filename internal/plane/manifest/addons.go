package manifest

import (
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// maxAddOns bounds the time that a file's templates can take.
const maxAddOns = 50

// AddOnCheck is a further check of an add-on that the API server would take.
type AddOnCheck func(*v1alpha1.ControlPlaneAddOnSpec) field.ErrorList

// ReadWithAddOns is ReadFile for a file that has a plane, ControlPlaneAddOns, or both.
func ReadWithAddOns(path string, stdin io.Reader, checkAddOn AddOnCheck, checks ...Check) (*File, error) {
	return (&File{checkAddOn: checkAddOn}).open(path, stdin, checks)
}

func (f *File) setAddOnsApart(objects []candidate) (others, addOns []candidate) {
	addOns, others = split(objects, func(c candidate) bool {
		return f.checkAddOn != nil && c.apiVersion == v1alpha1.GroupVersion.String() && c.kind == v1alpha1.AddOnKind
	})
	return others, addOns
}

func (f *File) loadAddOns(sources []candidate, found *report) {
	if len(sources) > maxAddOns {
		found.add("", "it holds %d add-ons; pass a file with at most %d", len(sources), maxAddOns)
		return
	}
	for _, source := range sources {
		if !withinLimit(source, "add-on", found) {
			continue
		}
		var own report
		addOn := &v1alpha1.ControlPlaneAddOn{}
		o, _ := jsonValue(source.node, nil, &own).(object)
		if admit(o, addOnSchema(), addOn, &own) && own.empty() {
			own.addFresh(explain(f.checkAddOn(&addOn.Spec)))
		}
		if slices.ContainsFunc(f.AddOns, func(other *v1alpha1.ControlPlaneAddOn) bool { return other.Name == addOn.Name }) && own.empty() {
			own.add("metadata.name", "an earlier add-on has it too; give each its own")
		}
		for _, p := range own.problems {
			found.add("add-on "+shorten(lookup(lookup(source.node, "metadata"), "name").Value, maxQuoted)+": "+p.Where, "%s", p.Message)
		}
		f.AddOns = append(f.AddOns, addOn)
	}
}
