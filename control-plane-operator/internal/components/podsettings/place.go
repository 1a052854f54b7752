package podsettings

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/internal/kube/structdiff"
)

// fault is something wrong with a pod template.
type fault struct{ place, message string }

// place is a part of a pod template that is being checked. Items of lists go by their names, which
// stay the same from patch to patch.
type place struct {
	path   string
	faults *[]fault
}

func (p place) child(name string) place {
	return place{strings.TrimPrefix(p.path+"."+name, "."), p.faults}
}

func (p place) key(key string) place { return place{fmt.Sprintf("%s[%.80s]", p.path, key), p.faults} }

func (p place) index(i int) place { return p.key(fmt.Sprint(i)) }

func (p place) refuse(format string, args ...any) {
	if f := (fault{p.path, fmt.Sprintf(format, args...)}); !slices.Contains(*p.faults, f) {
		*p.faults = append(*p.faults, f)
	}
}

func (p place) require(ok bool, format string, args ...any) {
	if !ok {
		p.refuse(format, args...)
	}
}

// valid runs one of Kubernetes' own checks of text.
func (p place) valid(value string, check func(string) []string) {
	if problems := check(value); len(problems) > 0 {
		p.refuse("%.80q is not allowed: %s", value, problems[0])
	}
}

// adopt takes over errors whose fields are relative to p.
func (p place) adopt(errs field.ErrorList) {
	for _, err := range errs {
		p.child(err.Field).refuse("%s", err.ErrorBody())
	}
}

func (p place) objectName(name string) { p.valid(name, validation.IsDNS1123Subdomain) }

func (p place) relativePath(value string) {
	p.require(value != "" && !path.IsAbs(value) && !strings.HasPrefix(value, "..") && !slices.Contains(strings.Split(value, "/"), ".."),
		"%.80q is not allowed; write a relative path without ..", value)
}

func within[N int32 | int64](p place, value *N, least, most N) {
	if value != nil {
		p.require(least <= *value && *value <= most, "must be from %d to %d, not %d", least, most, *value)
	}
}

// oneOf accepts an empty value only if it is among the allowed.
func oneOf[S ~string](p place, value S, allowed ...S) {
	var names []string
	for _, a := range allowed {
		if a != "" {
			names = append(names, string(a))
		}
	}
	p.require(slices.Contains(allowed, value), "%.80q is not allowed; use %s", value, strings.Join(names, ", "))
}

// only refuses each field of value that is set and not listed.
func only[T any](p place, value T, allowed ...string) {
	for _, name := range structdiff.Set(value) {
		p.child(name).require(slices.Contains(allowed, name), "is not supported here; remove it, and use only %s", strings.Join(allowed, ", "))
	}
}

// exactlyOne wants one of the choices to be set, and beside it nothing but the others.
func exactlyOne[T any](p place, value T, choices []string, others ...string) {
	only(p, value, slices.Concat(choices, others)...)
	set := slices.DeleteFunc(structdiff.Set(value), func(name string) bool { return slices.Contains(others, name) })
	p.require(len(set) == 1, "needs exactly one of %s", strings.Join(choices, ", "))
}

// additions visits each item that after has beside those of before, which must be as they were.
func additions[T any](p place, before, after []T, key func(T) string, why string, visit func(place, T)) {
	for _, own := range before {
		now := find(after, key(own), key)
		p.key(key(own)).require(now != nil && equality.Semantic.DeepEqual(own, *now), "cannot be changed or removed, because %s; leave it out of the patch", why)
	}
	distinct(p, after, key)
	for _, item := range after {
		if find(before, key(item), key) == nil {
			visit(p.key(key(item)), item)
		}
	}
}

func distinct[T any](p place, items []T, key func(T) string) {
	seen := map[string]bool{}
	for _, item := range items {
		p.key(key(item)).require(!seen[key(item)], "is there twice; list it once")
		seen[key(item)] = true
	}
}
