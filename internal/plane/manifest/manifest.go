// Package manifest reads a plane from a file and validates it offline.
//
// It runs the CRD's own schema and CEL rules, so it accepts only what the API server would, and
// it reports all problems together. Input is untrusted: its size, depth and aliases are limited
// before any work is spent on it.
package manifest

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// File is a manifest that holds one valid plane.
type File struct {
	// Plane has the CRD's defaults, and its namespace as written. Of its status, only the version is kept.
	Plane *v1alpha1.HostedControlPlane
	// Notes name the objects that were skipped and the fields of HyperShift's that were ignored.
	Notes []string
	// Conversion is set if the manifest was HyperShift's.
	Conversion *Conversion

	// AddOns are the file's ControlPlaneAddOns, if they were asked for. Plane is nil in a file that has only those.
	AddOns []*v1alpha1.ControlPlaneAddOn

	name string
	// checkAddOn is set if add-ons are asked for.
	checkAddOn AddOnCheck
	// running, if set, returns the plane that a block of shards is for.
	running Running
}

// Check is a further check of a plane, by a package that this one cannot import. The plane may have
// other problems, and then lacks the values that were refused.
type Check func(*v1alpha1.HostedControlPlane) field.ErrorList

// ReadFile reads the manifest at path, or stdin if path is "-".
func ReadFile(path string, stdin io.Reader, checks ...Check) (*File, error) {
	return ReadEdit(path, stdin, nil, checks...)
}

// ReadEdit is ReadFile that also takes what `shardplane advise` prints, as an edit of a running plane.
func ReadEdit(path string, stdin io.Reader, running Running, checks ...Check) (*File, error) {
	return (&File{running: running}).open(path, stdin, checks)
}

func (f *File) open(path string, stdin io.Reader, checks []Check) (*File, error) {
	if f.name = path; path == "-" {
		f.name = "standard input"
		return f.read(stdin, checks)
	}
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	if info, err := opened.Stat(); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; name the file that holds the plane", path)
	}
	return f.read(opened, checks)
}

// Read reads a manifest in YAML or JSON, ours or HyperShift's, which errors will call name.
// What is wrong with its content comes back as an *InvalidError.
func Read(r io.Reader, name string, checks ...Check) (*File, error) {
	return (&File{name: name}).read(r, checks)
}

func (f *File) read(r io.Reader, checks []Check) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", f.name, err)
	}
	var found report
	documents := parse(data, &found)
	if f.running != nil && found.empty() && isAdvice(data, documents) {
		documents, err = pasteInto(f.running, documents)
	}
	if err == nil && found.empty() {
		f.load(documents, checks, &found)
	}
	if err := cmp.Or(err, found.err(f.name)); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) load(documents []*yaml.Node, checks []Check, found *report) {
	objects, addOns := f.setAddOnsApart(candidates(documents, found))
	var source candidate
	var notes []string
	if len(addOns) == 0 || slices.ContainsFunc(objects, candidate.isPlane) {
		source, notes = findPlane(objects, found)
	} else {
		f.Notes = skipped(objects)
	}
	if !found.empty() {
		return
	}
	defer f.loadAddOns(addOns, found)
	if source.node == nil || !withinLimit(source, "plane", found) {
		return
	}
	plane, _ := jsonValue(source.node, nil, found).(object)
	var unprintable error
	if source.fromHyperShift() {
		f.Conversion, unprintable = convertHyperShift(plane)
		notes = append(notes, f.Conversion.notes...)
	}
	if f.Plane, f.Notes = validate(plane, checks, found), notes; unprintable != nil && found.empty() {
		found.add("", "it cannot be converted: %v", unprintable)
	}
}

// withinLimit is for an object that is to be validated. Each of its values can become a problem, which costs more than to parse it.
func withinLimit(c candidate, what string, found *report) bool {
	var spent budget
	if err := spent.charge(c.node, 1); err != nil || spent.values > maxPlaneValues {
		found.add(line(c.node), "the %s has too many values: the limit is %d", what, maxPlaneValues)
		return false
	}
	return true
}

// CheckCreate returns an *InvalidError if the operator would refuse f's plane as a new one.
func (f *File) CheckCreate() error {
	var found report
	found.addFresh(explain(record.Unacknowledged(&f.Plane.Spec, nil)))
	return found.err(f.name)
}

// CheckUpdate returns an *InvalidError if the API server would refuse to change old's plane into
// f's. It looks at Plane as it is now, so a caller that knows the running version can put that in
// old.Plane.Status.Version, which lets f pin it.
func (f *File) CheckUpdate(old *File) error {
	var found report
	if was := old.Plane.Name; f.Plane.Name != was {
		found.add("metadata.name", "cannot be changed, because that makes another plane; keep %s", was)
	}
	// A manifest with no namespace goes wherever the plane is.
	if was, is := old.Plane.Namespace, f.Plane.Namespace; was != "" && is != "" && is != was {
		found.add("metadata.namespace", "cannot be changed, because that makes another plane; keep %s", was)
	}
	after, err := runtime.DefaultUnstructuredConverter.ToUnstructured(f.Plane)
	if err != nil {
		return err
	}
	before, err := runtime.DefaultUnstructuredConverter.ToUnstructured(old.Plane)
	if err != nil {
		return err
	}
	applyDefaults(after, planeSchema())
	applyDefaults(before, planeSchema())
	checkRules(after, before, planeSchema(), &found)
	return found.err(cmp.Or(f.name, "the new manifest"))
}
