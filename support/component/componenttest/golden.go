// Package componenttest compares what components render with golden files.
package componenttest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shardplane/shardplane/support/component"
)

// updateVariable is not a flag, which would collide with the caller's own and fail ./... .
const updateVariable = "UPDATE_GOLDEN"

// Golden fails the test unless the components build, and render exactly the YAML in file.
// With UPDATE_GOLDEN=1 in the environment it writes the file instead.
//
// It builds several times and fails if the results differ, because a build that depends on a
// clock or on the order of a map would restart pods at every pass.
func Golden(t testing.TB, file string, builder component.Builder, components ...*component.Component) {
	t.Helper()
	got, err := render(builder, components)
	if err != nil {
		t.Fatal(err)
	}
	if os.Getenv(updateVariable) == "1" {
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(got), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatalf("%v; write it with %s=1", err, updateVariable)
	}
	if string(want) != got {
		t.Errorf("%s differs (-file +rendered); if that is meant, run the test with %s=1:\n%s", file, updateVariable, diff(string(want), got))
	}
}

const builds = 8

func render(builder component.Builder, components []*component.Component) (first string, err error) {
	for i := range builds {
		plan, err := builder.Build(components...)
		if err != nil {
			return "", err
		}
		var out bytes.Buffer
		if err := component.WriteYAML(&out, plan.Objects()); err != nil {
			return "", err
		}
		if i == 0 {
			first = out.String()
		} else if out.String() != first {
			return "", errors.New("two builds of the same components differ:\n" + diff(first, out.String()))
		}
	}
	return first, nil
}

func diff(a, b string) string { return cmp.Diff(strings.Split(a, "\n"), strings.Split(b, "\n")) }
