package restore

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// cause is a reason why an apiserver could not read a key. Each has one fix.
type cause int

const (
	encryptedKind cause = iota
	noKeys
	wrongKeys
	unknownVersion
	undecodable
	damagedRange
	causes
)

const thenAgain = ", and take another snapshot"

// explanations follow the key. DETAIL stands for the flaw's.
var explanations = [causes]string{
	encryptedKind: "is encrypted at rest, and a plane encrypts only Secrets; have the cluster store its other objects unencrypted" + thenAgain,
	noKeys: "is encrypted at rest; create a new plane from it, with the cluster's keys in spec.encryption.formerConfiguration " +
		"(a HyperShift manifest has no such field, so add it to what `shardplane convert -f FILE` prints)",
	wrongKeys: "is encrypted with DETAIL, and no key of spec.encryption.formerConfiguration opens it; " +
		"put the EncryptionConfiguration there that the cluster had at the time of the snapshot",
	unknownVersion: "is stored as DETAIL, which this Kubernetes does not know; " +
		"in the cluster, upgrade and write such objects again, or delete them" + thenAgain,
	undecodable: "is not an object of its kind, so the plane would not become ready; remove such keys with `etcdctl del`" + thenAgain,
	damagedRange: "is a damaged range of Service addresses or ports; see that spec.networking.serviceNetwork is the cluster's, " +
		"remove the key with `etcdctl del`, as the apiserver makes it anew" + thenAgain,
}

// flaw is what is wrong with one key.
type flaw struct {
	cause  cause
	detail string
}

// tally is the number of keys that are alike, and the first of them.
type tally struct {
	count       int
	key, detail string
}

func (t *tally) add(key, detail string) {
	if t.count++; t.count == 1 {
		t.key, t.detail = fmt.Sprintf("%.200q", key), fmt.Sprintf("%.100q", detail)
	}
}

// flaws are those of one cluster's keys.
type flaws struct {
	fatal [causes]tally
	// unreadable objects are of kinds that a plane starts without.
	unreadable tally
}

func (f *flaws) refuse(key string, why flaw) { f.fatal[why.cause].add(key, why.detail) }

// err names every cause at once, since each try takes another snapshot.
func (f *flaws) err() error {
	var problems []string
	for cause, t := range f.fatal {
		if t.count == 0 {
			continue
		}
		count := "the only such key"
		if t.count > 1 {
			count = fmt.Sprintf("the first of %d such keys", t.count)
		}
		problems = append(problems, fmt.Sprintf("%s, %s, %s", t.key, count, strings.Replace(explanations[cause], "DETAIL", t.detail, 1)))
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, ". Also, "))
}

// clause returns text to end the summary with, or nothing.
func (f *flaws) clause() string {
	if f.unreadable.count == 0 {
		return ""
	}
	return fmt.Sprintf("; no apiserver can decode %s, first %s, and lists of their kinds fail until `etcdctl del` removes them",
		english.Plural(f.unreadable.count, "object", ""), f.unreadable.key)
}
