package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// screen refuses what has the wrong shape or size, in words that an author can act on, and returns
// the value without it. The API server stops at such a problem; we go on to check what is left,
// which is now safe to decode and cheap to run rules on.
func screen(value any, s *schema.Structural, path *field.Path, found *report) any {
	if s.XPreserveUnknownFields && (s.Type == "" || s.Type == typeOf(value)) {
		return value // a patch, which is judged by what it does
	}
	if problem := wrongType(value, s); problem != "" {
		if cores, isNumber := value.(float64); isNumber && s.XIntOrString && strings.HasSuffix(path.String(), "[cpu]") {
			problem = fmt.Sprintf(`a cluster takes no bare fraction; write "%v" in quotes, or thousandths as in 500m`, cores)
		}
		found.add(path.String(), "%s", problem)
		return placeholder(s)
	}
	switch value := value.(type) {
	case object:
		screenObject(value, s, path, found)
	case []any:
		if most := limits(s).MaxItems; most != nil && int64(len(value)) > *most {
			found.add(path.String(), "has %d items; list at most %d", len(value), *most)
			value = value[:*most]
		}
		for i, item := range value {
			value[i] = screen(item, s.Items, path.Index(i), found)
		}
		return value
	case string:
		if problem := wrongString(value, s); problem != "" {
			found.add(path.String(), "%s", problem)
			return nil
		}
	}
	return value
}

// placeholder keeps a refused block's place, so that its neighbours keep their indexes and its parent stays whole.
func placeholder(s *schema.Structural) any {
	if s.Type == "object" {
		return object{}
	}
	return nil
}

func screenObject(value object, s *schema.Structural, path *field.Path, found *report) {
	if most := limits(s).MaxProperties; most != nil && int64(len(value)) > *most {
		found.add(path.String(), "has %d entries; give at most %d", len(value), *most)
		clear(value)
	}
	known := slices.Sorted(maps.Keys(s.Properties))
	for key, child := range value {
		at := path.Child(shorten(key, maxQuoted))
		switch property, isKnown := s.Properties[key]; {
		case !isKnown && s.AdditionalProperties == nil:
			found.add(at.String(), "unknown field; %s", adviseField(key, known))
			delete(value, key)
		case child == nil: // the API server takes null for absent
		case isKnown:
			value[key] = screen(child, &property, at, found)
		default:
			value[key] = screen(child, s.AdditionalProperties.Structural, path.Key(shorten(key, maxQuoted)), found)
		}
	}
}

var typeNames = map[string]string{
	"object": "a mapping", "array": "a list", "string": "a string", "integer": "a whole number",
	"number": "a number", "boolean": "true or false", "null": "empty",
}

func typeOf(value any) string {
	switch value.(type) {
	case object:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case int64:
		return "integer"
	case float64:
		return "number"
	case bool:
		return "boolean"
	}
	return "null"
}

func wrongType(value any, s *schema.Structural) string {
	got := typeOf(value)
	switch {
	case got == s.Type || s.XIntOrString && (got == "string" || got == "integer"):
		return ""
	case s.XIntOrString:
		return "must be a quantity, such as 8Gi, or a whole number of bytes below 2^63"
	case s.Type == "string" && (got == "boolean" || got == "integer" || got == "number"):
		return fmt.Sprintf("must be a string, but YAML reads it as the %s %v; quote it", got, value)
	case got == "string" && (s.Type == "boolean" || s.Type == "integer"):
		return fmt.Sprintf("must be %s, without quotes, not the string %q", typeNames[s.Type], shorten(fmt.Sprint(value), maxQuoted))
	case got == "number" && s.Type == "integer":
		return fmt.Sprintf("must be a whole number below 2^63, not %v", value)
	}
	return fmt.Sprintf("must be %s, not %s", typeNames[s.Type], typeNames[got])
}

func wrongString(value string, s *schema.Structural) string {
	limit, quoted := limits(s), shorten(value, maxQuoted)
	var allowed []string
	for _, v := range limit.Enum {
		allowed = append(allowed, fmt.Sprint(v.Object))
	}
	switch length := int64(utf8.RuneCountInString(value)); {
	case len(allowed) > 0 && !slices.Contains(allowed, value):
		return fmt.Sprintf("%q is not allowed; %s", quoted, adviseValue(value, allowed))
	case limit.MaxLength != nil && length > *limit.MaxLength:
		return fmt.Sprintf("has %d characters; use at most %d", length, *limit.MaxLength)
	case s.XIntOrString && !regexp.MustCompile(limit.Pattern).MatchString(value):
		return fmt.Sprintf("%q is not a quantity, is negative, or has an exponent of over two digits; write one such as 8Gi or 512Mi", quoted)
	}
	return ""
}
