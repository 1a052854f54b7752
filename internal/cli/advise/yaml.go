package advise

import (
	"bytes"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/load"
)

// YAML returns the block with its reasons in comments, or comments alone if there are no shards.
func (a Advice) YAML() (string, error) {
	text := comments(strings.Split(a.Verdict, "\n")) + comments(a.Notes)
	if len(a.Shards) > 0 {
		text += "shards:\n"
	}
	for _, s := range a.Shards {
		entry, err := s.yaml()
		if err != nil {
			return "", fmt.Errorf("write shard %s: %w", s.Name, err)
		}
		text += entry
	}
	return text, nil
}

func (s Shard) yaml() (string, error) {
	// A name such as "no" needs quotes.
	name, err := yaml.Marshal(s.Name)
	if err != nil {
		return "", err
	}
	// The outer fields hide those that are written here, so all other settings pass through, whatever the API gains.
	settings, err := yaml.Marshal(struct {
		v1alpha1.ManagedEtcdShard
		Name      string `json:"name,omitempty"`
		Resources string `json:"resources,omitempty"`
	}{ManagedEtcdShard: s.ManagedEtcdShard})
	if err != nil {
		return "", err
	}
	text := comments(s.Reasons) + "- name: " + string(name) + "  resources:\n"
	for i, r := range s.Resources {
		resource, err := yaml.Marshal(r.Resource) // so do "*", and a custom plural such as "on"
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf("  - {apiGroup: %q, resource: %s}  # %s\n", r.APIGroup, bytes.TrimSpace(resource), s.Figures[i])
	}
	for line := range strings.Lines(string(settings)) {
		text += "  " + line
	}
	return text, nil
}

func comments(lines []string) (text string) {
	for _, line := range lines {
		text += "# " + load.Printable(line) + "\n"
	}
	return text
}
