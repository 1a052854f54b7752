package main

import (
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type (
	schema = apiextensionsv1.JSONSchemaProps
	rule   = apiextensionsv1.ValidationRule
)

// walk visits s and every schema below it, parents first. Paths read like spec.etcd.managed.shards[].name.
func walk(s *schema, path string, visit func(path string, s *schema)) {
	visit(path, s)
	if s.Items != nil {
		walk(s.Items.Schema, path+"[]", visit)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		child := s.Properties[name]
		walk(&child, strings.TrimPrefix(path+"."+name, "."), visit)
		s.Properties[name] = child
	}
}

// edit changes the schema at a path. It panics if there is none, so that a renamed field cannot shed its rules.
func edit(root *schema, path string, change func(*schema)) {
	found := false
	walk(root, "", func(p string, s *schema) {
		if p == path {
			found = true
			change(s)
		}
	})
	if !found {
		panic("the CRD has no field " + path)
	}
}

// constrain adds rules to the schema at a path, each on one line.
func constrain(root *schema, path string, rules ...rule) {
	edit(root, path, func(s *schema) {
		for _, r := range rules {
			r.Rule = oneLine(r.Rule)
			r.MessageExpression = oneLine(r.MessageExpression)
			s.XValidations = append(s.XValidations, r)
		}
	})
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(text), " ")
}
