package manifest

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// checkRules runs a CRD's CEL rules: those for a new object if old is nil, else those for an update.
func checkRules(plane, old object, root *schema.Structural, found *report) {
	isUpdate := old != nil
	// Most of the time goes into compiling, and messages are the longest expressions. So a valid
	// plane costs only the rules that apply to it, and a second run puts failures into words.
	run := func(withMessages bool) []Problem {
		s := withRules(*root, []any{plane}, func(r *apiextensionsv1.ValidationRule) bool {
			if !withMessages {
				r.MessageExpression = ""
			}
			return strings.Contains(r.Rule, "oldSelf") == isUpdate
		})
		errs, _ := cel.NewValidator(&s, true, celconfig.PerCallLimit).
			Validate(context.Background(), nil, &s, plane, old, celconfig.RuntimeCELCostBudget)
		var problems []Problem
		for _, err := range errs {
			// A rule that reads a refused field fails for want of it, which is no news.
			if found.empty() || !strings.Contains(err.Detail, " evaluating rule: ") {
				problems = append(problems, Problem{Where: err.Field, Message: err.Detail})
			}
		}
		return problems
	}
	if len(run(false)) == 0 {
		return
	}
	problems := run(true)
	for i, p := range problems {
		if resource, ok := resourceAt(plane, p.Where); ok {
			problems[i].Message = adviseResource(p.Message, resource)
		}
	}
	found.addFresh(problems)
}

// withRules copies a schema with only the rules that keep accepts, and none where there is no value.
func withRules(s schema.Structural, values []any, keep func(*apiextensionsv1.ValidationRule) bool) schema.Structural {
	rules := s.XValidations
	s.XValidations = nil
	for _, r := range rules {
		if len(values) > 0 && keep(&r) {
			s.XValidations = append(s.XValidations, r)
		}
	}
	if s.Items != nil {
		var items []any
		for _, value := range values {
			list, _ := value.([]any)
			items = append(items, list...)
		}
		s.Items = new(withRules(*s.Items, items, keep))
	}
	s.Properties = maps.Clone(s.Properties)
	for name, property := range s.Properties {
		var children []any
		for _, value := range values {
			if parent, _ := value.(object); parent[name] != nil {
				children = append(children, parent[name])
			}
		}
		s.Properties[name] = withRules(property, children, keep)
	}
	return s
}

var resourcePath = regexp.MustCompile(`\.resources\[[0-9]+\]$`)

// resourceAt returns the plural of the entry of a shard's resources that is at path.
func resourceAt(plane object, path string) (string, bool) {
	if !resourcePath.MatchString(path) {
		return "", false
	}
	holder, key := locate(plane, path+".resource")
	resource, ok := holder[key].(string)
	return resource, ok
}

// locate returns the object that holds the field at path, or nil, and the field's key in it.
func locate(plane object, path string) (object, string) {
	steps := slices.DeleteFunc(strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(path), "."), func(s string) bool { return s == "" })
	if len(steps) == 0 {
		return nil, ""
	}
	var value any = plane
	for _, step := range steps[:len(steps)-1] {
		list, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(list) {
			value = list[i]
		} else {
			parent, _ := value.(object)
			value = parent[step]
		}
	}
	holder, _ := value.(object)
	return holder, steps[len(steps)-1]
}
