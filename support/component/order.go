package component

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// graph holds the declared components, those that are left out too.
type graph []*Component

func (g graph) find(name string) *Component {
	if i := slices.IndexFunc(g, func(c *Component) bool { return c.name == name }); i >= 0 {
		return g[i]
	}
	return nil
}

func (g graph) validate() error {
	var errs []error
	for i, c := range g {
		if c.name == "" || len(validation.IsValidLabelValue(c.name)) > 0 {
			errs = append(errs, fmt.Errorf("component %q: the name must be a label value of 1 to 63 characters", c.name))
		}
		if g[:i].find(c.name) != nil {
			errs = append(errs, fmt.Errorf("component %s is declared twice", c.name))
		}
		for _, name := range c.after {
			if !c.disabled && g.find(name) == nil {
				errs = append(errs, fmt.Errorf("component %s comes after the unknown component %q", c.name, name))
			}
		}
	}
	return errors.Join(errs...)
}

func (g graph) dependencies(c *Component) graph {
	return slices.DeleteFunc(slices.Clone(g), func(other *Component) bool {
		servesIt := other != c && other.has(ServesAPI) && c.has(NeedsAPI)
		return other.disabled || !servesIt && !slices.Contains(c.after, other.name)
	})
}

func (g graph) names() []string {
	names := make([]string, len(g))
	for i, c := range g {
		names[i] = c.name
	}
	return names
}

// sorted returns the enabled components in their declared order, but each after its dependencies.
func (g graph) sorted() (graph, error) {
	if err := g.validate(); err != nil {
		return nil, err
	}
	var done graph
	var visit func(path, next graph) error
	visit = func(path, next graph) error {
		for _, c := range next {
			if c.disabled || slices.Contains(done, c) {
				continue
			}
			if i := slices.Index(path, c); i >= 0 {
				return fmt.Errorf("components wait for each other: %s after %s", strings.Join(path[i:].names(), " after "), c.name)
			}
			if err := visit(append(slices.Clip(path), c), g.dependencies(c)); err != nil {
				return err
			}
			done = append(done, c)
		}
		return nil
	}
	err := visit(nil, g)
	return done, err
}
