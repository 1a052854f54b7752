package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/support/shard"
)

// addKindRules adds the rules that come from the table of routable kinds.
func addKindRules(root *schema) {
	constrain(root, "spec.version", supportedVersion())
	for _, block := range etcdBlocks {
		constrain(root, block+".shards[].resources", eventsNeedCore)
		constrain(root, block+".shards[].resources[]", routable())
		constrain(root, "spec", servedByVersion(strings.TrimPrefix(block, "spec")))
	}
}

func supportedVersion() rule {
	var minors []string
	for minor := shard.OldestMinor; minor <= shard.NewestMinor; minor++ {
		minors = append(minors, fmt.Sprint(minor))
	}
	return rule{
		Rule: fmt.Sprintf(`self.matches('^v1[.](%s)[.](0|[1-9][0-9]{0,2})$')`, strings.Join(minors, "|")),
		Message: fmt.Sprintf("is not a supported Kubernetes version; write one from v1.%d.0 to v1.%d.x in full, such as v1.34.3",
			shard.OldestMinor, shard.NewestMinor),
	}
}

var eventsNeedCore = rule{
	Rule: `!self.exists(r, r.apiGroup == 'events.k8s.io' && r.resource == 'events') ||
		self.exists(r, r.apiGroup == '' && r.resource == 'events')`,
	Message: `events.k8s.io/events moves no data by itself, because both Event APIs use the storage of core events; ` +
		`list {apiGroup: "", resource: events} in this shard`,
}

// routable refuses an entry that would route nothing, and says why.
// The first cause that fits wins. Messages have the form "cause; fix".
func routable() rule {
	routes := []string{"events.k8s.io/events"}
	groupOf, pluralOf, kindsOf := map[string]string{}, map[string]string{}, map[string]string{}
	for _, k := range shard.Kinds() {
		routes = append(routes, k.APIGroup+"/"+k.Resource)
		groupOf[k.Resource] = k.APIGroup
		pluralOf[singular(k.Resource)] = k.Resource
		kindsOf[k.APIGroup] = strings.TrimPrefix(kindsOf[k.APIGroup]+", "+k.Resource, ", ")
	}
	const label = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	isBuiltIn := fmt.Sprintf(`self.apiGroup in ['%s']`, strings.Join(shard.BuiltInGroups(), "', '"))
	customGroup := fmt.Sprintf(`(self.apiGroup.matches('^%[1]s([.]%[1]s)+$') && !(%s))`, label, isBuiltIn)
	plural := fmt.Sprintf(`self.resource.matches('^([*]|%s)$')`, label)
	// Package shard finds the other misspellings of a built-in group.
	misspelt := fmt.Sprintf(`(self.resource in ['%s'] && self.apiGroup.endsWith('.k8s.io') &&
		!(self.apiGroup in ['metrics.k8s.io', 'migration.k8s.io']))`, strings.Join(slices.Sorted(maps.Keys(groupOf)), "', '"))
	return rule{
		Rule: fmt.Sprintf(`self.apiGroup + '/' + self.resource in ['%s'] || %s && %s && !%s`,
			strings.Join(routes, "', '"), customGroup, plural, misspelt),
		Message: "this kind cannot be routed; list built-in and custom kinds by group and lower-case plural",
		MessageExpression: fmt.Sprintf(`
			self.apiGroup in ['apiextensions.k8s.io', 'apiregistration.k8s.io'] ?
				'kube-apiserver keeps %%s in the default shard whatever the routes say; remove this entry'.format([self.resource]) :
			%s && !%s ?
				'"%%s" is not the plural of a custom kind; replace it with the first word of its CRD\'s name, or with "*"'
					.format([self.resource]) :
			self.resource == '*' ?
				'"*" stands only for a custom group, which "%%s" is not; replace it with the kinds, one by one'.format([self.apiGroup]) :
			%s[?self.resource.lowerAscii()].optMap(group,
				(self.resource == self.resource.lowerAscii() ?
					'%%s is not in apiGroup "%%s", so it would not be routed; write {apiGroup: "%%s", resource: %%s}'
						.format([self.resource, self.apiGroup, group, self.resource]) :
					'%%s is not lower-case, so it would not be routed; write {apiGroup: "%%s", resource: %%s}'
						.format([self.resource, group, self.resource.lowerAscii()])))
			.or(%s[?self.resource.lowerAscii()].optMap(plural,
				'%%s is singular, so it would not be routed; write the plural %%s'.format([self.resource, plural])))
			.or(%s[?self.apiGroup].optMap(kinds,
				'"%%s" is misspelt or not a stored kind of apiGroup "%%s", so it would not be routed; write one of %%s'
					.format([self.resource, self.apiGroup, kinds])))
			.orValue('%%s.%%s is not a stored kind, so it would not be routed; write a custom group with its dots, and without a version'
				.format([self.resource, self.apiGroup]))`,
			customGroup, plural, mapLiteral(groupOf), mapLiteral(pluralOf), mapLiteral(kindsOf)),
	}
}

// servedByVersion refuses a kind that is newer than spec.version. Versions compare as strings,
// which holds while minors have two digits.
func servedByVersion(block string) rule {
	since := map[string]string{}
	var groups []string
	for _, k := range shard.Kinds() {
		if k.Since > shard.OldestMinor {
			since[k.Resource] = fmt.Sprintf("v1.%d", k.Since)
			groups = append(groups, k.APIGroup)
		}
	}
	tooNew := fmt.Sprintf(`self.version < %s[?r.resource].orValue('') && r.apiGroup in ['%s']`,
		mapLiteral(since), strings.Join(slices.Compact(groups), "', '"))
	return rule{
		Rule: fmt.Sprintf(`!has(self.version) || !self.version.startsWith('v1.') || !has(self%[1]s) || !has(self%[1]s.shards) ||
			!self%[1]s.shards.exists(s, s.resources.exists(r, %[2]s))`, block, tooNew),
		FieldPath: block + ".shards",
		Message:   "a kind is newer than spec.version; remove it or choose a later version",
		MessageExpression: fmt.Sprintf(`self%s.shards.map(s, s.resources.map(r, %s,
				'shard "%%s" lists %%s, which Kubernetes %%s does not serve; remove it or choose a later version'
					.format([s.name, r.resource, self.version])))
			.filter(problems, size(problems) > 0)[0][0]`, block, tooNew),
	}
}

func singular(plural string) string {
	if stem, ok := strings.CutSuffix(plural, "ies"); ok {
		return stem + "y"
	}
	if stem, ok := strings.CutSuffix(plural, "sses"); ok {
		return stem + "ss"
	}
	return strings.TrimSuffix(plural, "s")
}

func mapLiteral(m map[string]string) string {
	entries := make([]string, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		entries = append(entries, fmt.Sprintf("'%s': '%s'", key, m[key]))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}
