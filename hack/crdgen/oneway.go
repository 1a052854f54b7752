package main

import "strings"

// addOneWayRules adds the rules of fields that may only rise. Each compares with what status says
// has been reached, so that a wish that could not be met can be taken back. Without a status, the
// earlier spec stands in.
func addOneWayRules(root *schema) {
	constrain(root, "",
		etcdVersionFrom("oldSelf.status.etcdVersion", hasRunVersion),
		etcdVersionFrom("oldSelf"+etcdVersion, "!("+hasRunVersion+") && has(oldSelf.spec.etcd.managed) && has(oldSelf"+etcdVersion+")"),
		volumeSizeRises,
	)
	constrain(root, "", upgradeRules()...)
}

const (
	etcdVersion   = ".spec.etcd.managed.version"
	volumeSize    = ".spec.etcd.managed.storage.persistentVolume.size"
	hasRunVersion = "has(oldSelf.status) && has(oldSelf.status.etcdVersion)"
)

// etcdVersionFrom keeps the version at or above a floor, when that applies. The field's own rule
// reports a malformed value, so this one passes over it.
func etcdVersionFrom(floor, applies string) rule {
	const malformed = `!V.matches('^v3[.][0-9][.][0-9]{1,3}$')`
	const number = `(int(V.substring(3, 4)) * 1000 + int(V.substring(5)))`
	of := func(expression, version string) string { return strings.ReplaceAll(expression, "V", version) }
	wanted := "self" + etcdVersion
	return rule{
		Rule: strings.Join([]string{
			"!has(self.spec.etcd.managed)", "!has(" + wanted + ")", "!(" + applies + ")",
			of(malformed, wanted), of(malformed, floor), of(number, wanted) + " >= " + of(number, floor),
		}, " || "),
		FieldPath:         etcdVersion,
		Message:           "cannot be lowered, because etcd does not open newer data",
		MessageExpression: `'cannot be lowered, because etcd does not open newer data; keep %s or raise it'.format([` + floor + `])`,
	}
}

var volumeSizeRises = rule{
	Rule: `!has(self.spec.etcd.managed) || !has(oldSelf.spec.etcd.managed) || !` + isSize("self"+volumeSize) + ` ||
		!` + quantity("self"+volumeSize) + `.isLessThan(` + quantity("oldSelf"+volumeSize) + `) ||
		has(oldSelf.status) && has(oldSelf.status.volumeSize) && !` + quantity("self"+volumeSize) + `.isLessThan(` + quantity("oldSelf.status.volumeSize") + `)`,
	FieldPath: volumeSize,
	Message:   "cannot be lowered, because volumes do not shrink; keep it, raise it, or go back to status.volumeSize",
}

// isSize looks at the exponent first: parsing 1e-999999999 would take minutes.
func isSize(field string) string {
	return strings.ReplaceAll(`([type(F)] == [int] || !F.matches('[eE].{4}') && isQuantity(F))`, "F", field)
}

func quantity(field string) string {
	return strings.ReplaceAll(`([type(F)] == [int] ? quantity('0').add(int(F)) : quantity(F))`, "F", field)
}

// upgradeRules let the version rise by one minor at most. The operator judges a spec that has no version to compare with.
func upgradeRules() []rule {
	const floor = `oldSelf.?status.?version.or(oldSelf.spec.?version).orValue('')`
	judge := func(holds string) string {
		return `!has(self.spec.version) || [self.spec.version].all(to, [` + floor + `].all(from,
			[from, to].exists(v, !v.matches('^v1[.][0-9]{2}[.][0-9]{1,3}$')) || ` + holds + `))`
	}
	return []rule{{
		Rule:              judge(`to.substring(3, 5) > from.substring(3, 5) || to.substring(3, 5) == from.substring(3, 5) && int(to.substring(6)) >= int(from.substring(6))`),
		FieldPath:         ".spec.version",
		Message:           "cannot be lowered, because Kubernetes has no downgrades",
		MessageExpression: `'cannot be lowered, because Kubernetes has no downgrades; keep %s or raise it'.format([` + floor + `])`,
	}, {
		Rule:              judge(`int(to.substring(3, 5)) <= int(from.substring(3, 5)) + 1`),
		FieldPath:         ".spec.version",
		Message:           "cannot skip a minor version",
		MessageExpression: `'cannot skip a minor version; go from %s to the next one first, and wait until status.version has it'.format([` + floor + `])`,
	}}
}
