// Package load measures what each Kubernetes kind stores in etcd, and how often it is written.
//
// It sends only Range, Watch and Status requests, to one member of each shard, and keeps no value.
package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/shardplane/shardplane/internal/etcd/stats"
)

// Sample is one measurement of a plane.
type Sample struct {
	WindowSeconds float64 `json:"windowSeconds"`
	Prefix        string  `json:"prefix"`
	Shards        []Shard `json:"shards"`
	Kinds         []Kind  `json:"kinds"`
}

// Shard is one etcd cluster. Its sizes are zero where etcd does not tell them.
type Shard struct {
	Name string `json:"name"`
	// Problem says why the shard was not measured.
	Problem string `json:"problem,omitempty"`
	// Member is the one that was read.
	Member      string `json:"member,omitempty"`
	DBSize      int64  `json:"dbSize,omitempty"`
	DBSizeInUse int64  `json:"dbSizeInUse,omitempty"`
	Quota       int64  `json:"quota,omitempty"`
	// Lagged is true when the writes came faster than they could be read, so that some are missing.
	Lagged bool `json:"lagged,omitempty"`
}

// Kind is the load of one kind on one shard.
type Kind struct {
	Name     string      `json:"name"`
	Shard    string      `json:"shard"`
	Class    stats.Class `json:"class"`
	Routable bool        `json:"routable"`
	Objects  int64       `json:"objects"`
	// Bytes is of the live keys and values, without their history.
	Bytes     int64 `json:"bytes"`
	Estimated bool  `json:"estimated"`
	// Writes counts deletions too.
	Writes       float64 `json:"writesPerSecond"`
	WrittenBytes float64 `json:"writtenBytesPerSecond"`
}

// Add counts another kind's load in.
func (k *Kind) Add(other Kind) {
	k.Objects, k.Bytes, k.Estimated = k.Objects+other.Objects, k.Bytes+other.Bytes, k.Estimated || other.Estimated
	k.Writes, k.WrittenBytes = k.Writes+other.Writes, k.WrittenBytes+other.WrittenBytes
}

// Order is what kinds are sorted by, the greatest first.
type Order string

// The orders.
const (
	ByBytes   Order = "bytes"
	ByObjects Order = "objects"
	ByWrites  Order = "writes"
)

// Sort puts the kinds in an order.
func (s *Sample) Sort(by Order) {
	slices.SortFunc(s.Kinds, func(a, b Kind) int {
		var first int
		switch by {
		case ByObjects:
			first = cmp.Compare(b.Objects, a.Objects)
		case ByWrites:
			first = cmp.Compare(b.Writes, a.Writes)
		}
		return cmp.Or(first, cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Shard, b.Shard))
	})
}

// Err is nil if any shard was measured.
func (s *Sample) Err() error {
	var problems []error
	for _, shard := range s.Shards {
		if shard.Problem == "" {
			return nil
		}
		problems = append(problems, fmt.Errorf("shard %s was not measured: %s", shard.Name, shard.Problem))
	}
	return errors.Join(problems...)
}

// Printable makes one line of text, which can neither steer a terminal nor end a comment.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
