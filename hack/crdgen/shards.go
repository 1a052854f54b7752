package main

import "fmt"

// etcdBlocks are the two places that have a list of shards.
var etcdBlocks = []string{"spec.etcd.managed", "spec.etcd.unmanaged"}

func addShardRules(root *schema) {
	for _, block := range etcdBlocks {
		constrain(root, block+".shards", kindInOneShard)
		constrain(root, block+".shards[].name", nameIsLabel, nameIsFree)
	}
	constrain(root, "spec.etcd.managed", memoryIsAcknowledged)
	constrain(root, "spec.etcd.unmanaged", sameShards)
	constrain(root, "spec.etcd.unmanaged.shards[].resources", sameRoutes)
	constrain(root, "spec.etcd.unmanaged.endpoint", httpsURLs(",", "commas"), sameEndpoint)
	constrain(root, "spec.etcd.unmanaged.shards[].endpoint", httpsURLs(";", "semicolons"), sameEndpoint)
}

var (
	nameIsLabel = rule{
		Rule:    `self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')`,
		Message: "cannot be part of an object's name; use lower-case letters, digits and dashes, with no dash at either end",
	}
	nameIsFree = rule{
		Rule:    `self != 'default'`,
		Message: "default is the name of the shard that holds all other kinds; choose another name",
	}
	kindInOneShard = rule{
		Rule:    `self.all(a, self.all(b, a.name == b.name || !a.resources.exists(r, r in b.resources)))`,
		Message: "a kind is in two shards; list it once",
		MessageExpression: `self.map(a, self.map(b, a.name != b.name, a.resources.map(r, r in b.resources,
				'%s is in both shard "%s" and shard "%s"; list it once'.format([r.resource, a.name, b.name])))
			.filter(clashes, size(clashes) > 0)).filter(clashes, size(clashes) > 0)[0][0][0]`,
	}
	// This is for edits, and the operator checks new planes. A backup tool brings a plane back by creating
	// it, and only an annotation, which no rule can read, tells that from a new one.
	memoryIsAcknowledged = rule{
		Rule: `!has(self.shards) || self.shards.all(s, !has(s.storage) || s.storage.type != 'EmptyDir' ||
			has(s.storage.allowDataLoss) && s.storage.allowDataLoss ||
			s.resources.all(r, r.resource in ['events', 'leases'] && r.apiGroup in ['', 'events.k8s.io', 'coordination.k8s.io'] ||
			has(oldSelf.shards) &&
			oldSelf.shards.exists(o, has(o.storage) && o.storage.type == 'EmptyDir' && r in o.resources)))`,
		FieldPath: ".shards",
		Message:   "would put a kind other than events and leases into memory, where it is lost with its pods; set that shard's storage.allowDataLoss to true, or keep it on a PersistentVolume",
	}

	sameShards = rule{
		Rule: `has(self.shards) == has(oldSelf.shards) && (!has(self.shards) ||
			size(self.shards) == size(oldSelf.shards) && self.shards.all(s, oldSelf.shards.exists(o, o.name == s.name)))`,
		FieldPath: ".shards",
		Message:   "cannot be added, removed or renamed after creation",
		MessageExpression: `'cannot be added, removed or renamed after creation, because the data of unmanaged shards is not moved; keep the shards %s'
			.format([has(oldSelf.shards) ? oldSelf.shards.map(o, o.name) : []])`,
	}
	// Lists of type map are equal whatever their order.
	sameRoutes = rule{
		Rule:    `self == oldSelf`,
		Message: "cannot be changed after creation",
		MessageExpression: `'cannot be changed after creation, because a rerouted kind would seem empty; keep %s'
			.format([oldSelf.map(r, r.resource)])`,
	}
	sameEndpoint = rule{
		Rule:              `self == oldSelf`,
		Message:           "cannot be changed after creation",
		MessageExpression: `'cannot be changed after creation, because the data would be left behind; keep %s'.format([oldSelf])`,
	}
)

// httpsURLs admits a list of URLs and nothing else. Endpoints go into --etcd-servers-overrides as
// they are, where a comma or a # would begin another route.
func httpsURLs(separator, separatorName string) rule {
	const (
		host = `(\[[0-9a-fA-F.]*:[0-9a-fA-F:.]+\]|[a-zA-Z0-9_][a-zA-Z0-9_.-]*)`
		port = `(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?`
		path = `(/[a-zA-Z0-9_.~/-]*)?`
	)
	return rule{
		Rule: fmt.Sprintf(`(self + '%[1]s').matches(r'^(https://%[2]s%[1]s)+$')`, separator, host+port+path),
		Message: fmt.Sprintf("must be https://HOST:PORT, or several such URLs with only %s between them; put an IPv6 address in brackets",
			separatorName),
	}
}
