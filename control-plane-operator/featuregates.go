package operator

import (
	"fmt"
	"strconv"
	"strings"
)

const shardingGate = "EtcdSharding"

// featureGates reads Kubernetes' NAME=BOOL list. A bare NAME turns the gate on.
type featureGates struct{ sharding *bool }

func (featureGates) Type() string { return "gates" }

func (g featureGates) String() string { return fmt.Sprintf("%s=%t", shardingGate, *g.sharding) }

func (g featureGates) Set(list string) error {
	for entry := range strings.SplitSeq(list, ",") {
		name, value, valued := strings.Cut(strings.TrimSpace(entry), "=")
		if entry == "" {
			continue
		}
		if name != shardingGate {
			return fmt.Errorf("unknown gate %q; the only one is %s", name, shardingGate)
		}
		on, err := strconv.ParseBool(value)
		if valued && err != nil {
			return fmt.Errorf("%s is %q; use true or false", name, value)
		}
		*g.sharding = on || !valued
	}
	return nil
}
