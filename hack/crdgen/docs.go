package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/support/shard"
)

// fillTables replaces what stands between each pair of markers in the API reference.
func fillTables(docs string, roots map[string]*schema) (string, error) {
	root := roots["HostedControlPlane"]
	whole := func(kind string) string { return fieldTable(roots[kind], "", "") }
	for _, table := range []struct{ name, text string }{
		{"spec", fieldTable(root, "spec", "spec.etcd")},
		{"spec.etcd", fieldTable(root, "spec.etcd", "")},
		{"status", fieldTable(root, "status", "")},
		{"kinds", kindTable()},
		{"ControlPlaneAddOn", whole("ControlPlaneAddOn")},
		{"KubeconfigRequest", whole("KubeconfigRequest")},
		{"ShardplaneControlPlane", whole("ShardplaneControlPlane")},
	} {
		begin, end := "<!-- generated: "+table.name+" -->\n", "<!-- end -->"
		before, rest, begun := strings.Cut(docs, begin)
		_, after, ended := strings.Cut(rest, end)
		if !begun || !ended {
			return "", fmt.Errorf("%s has no markers for the table %q", docsFile, table.name)
		}
		docs = before + begin + table.text + end + after
	}
	return docs, nil
}

// upstreamFields have a type that another project or an earlier row documents, so their parts get no rows.
var upstreamFields = []string{
	"tolerations[].", "tlsSecurityProfile.", "conditions[].", ".pods.", ".kubeAPIServer.", ".kubeControllerManager.", ".kubeScheduler.",
	".konnectivityServer.", ".components.backup.", ".components.restore.", ".mover.",
	".tunnel.", ".relay.", ".kubeProxy.resources.", ".konnectivity.resources.", ".planeSelector.", ".controlPlaneEndpoint.", "status.versions[].",
}

// fieldTable lists the fields below top, except those below skip. Without top, it lists those of spec and status.
func fieldTable(root *schema, top, skip string) string {
	var table strings.Builder
	table.WriteString("| Field | Type | Meaning |\n|---|---|---|\n")
	required := map[string]bool{}
	walk(root, "", func(path string, s *schema) {
		for _, name := range s.Required {
			required[path+"."+name] = true
		}
		name, below := strings.CutPrefix(path, top+".")
		below = below || top == "" && strings.Contains(path, ".") && !strings.HasPrefix(path, "metadata.")
		upstream := slices.ContainsFunc(upstreamFields, func(f string) bool { return strings.Contains(path, f) })
		upstream = upstream && !strings.HasSuffix(path, ".kubeAPIServer.replicas")
		if !below || upstream || strings.HasPrefix(path, skip+".") || strings.HasSuffix(path, "[]") {
			return
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", name, describeType(s, required[path]), oneLine(s.Description))
	})
	return table.String()
}

func describeType(s *schema, required bool) string {
	text := typeName(s)
	switch {
	case required:
		text += ", required"
	case s.Default != nil && s.Type != "object":
		text += ", default `" + strings.ReplaceAll(string(s.Default.Raw), `"`, "") + "`"
	}
	return text
}

func typeName(s *schema) string {
	switch {
	case s.XIntOrString:
		return "quantity"
	case s.Type == "":
		return "any"
	case len(s.Enum) > 0:
		var values []string
		for _, v := range s.Enum {
			values = append(values, strings.ReplaceAll(string(v.Raw), `"`, "`"))
		}
		return strings.Join(values, " or ")
	case s.Type == "array":
		return "list" + count(" of ", s.MinItems, s.MaxItems)
	case s.AdditionalProperties != nil:
		return "map" + count(" of ", s.MinProperties, s.MaxProperties)
	case s.Minimum != nil && s.Maximum != nil:
		return fmt.Sprintf("%s, %v to %v", s.Type, *s.Minimum, *s.Maximum)
	}
	return s.Type + count(" of ", s.MinLength, s.MaxLength)
}

func count(lead string, least, most *int64) string {
	switch {
	case most == nil:
		return ""
	case least == nil:
		return fmt.Sprintf("%sup to %d", lead, *most)
	}
	return fmt.Sprintf("%s%d to %d", lead, *least, *most)
}

func kindTable() string {
	var groups []string
	members := map[string][]string{}
	for _, k := range shard.Kinds() {
		entry := "`" + k.Resource + "`"
		if k.Prefix != k.Resource {
			entry += " (keys under `" + k.Prefix + "`)"
		}
		if k.Since > shard.OldestMinor {
			entry += fmt.Sprintf(" (from 1.%d)", k.Since)
		}
		groups = append(groups, k.APIGroup)
		members[k.APIGroup] = append(members[k.APIGroup], entry)
	}
	var table strings.Builder
	table.WriteString("| `apiGroup` | `resource` |\n|---|---|\n")
	for _, group := range slices.Compact(groups) {
		fmt.Fprintf(&table, "| `%q` | %s |\n", group, strings.Join(members[group], ", "))
	}
	return table.String()
}
