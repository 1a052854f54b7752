package layout

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxNodes keeps a node's number to one digit in every address.
const MaxNodes = 9

// ControlNode runs the control plane, DNS and the commands of `cluster exec`.
const ControlNode Node = 1

// Workers are the machines that join hosted planes. They stand in the rack like nodes, but are not the cluster's.
var Workers = []Node{101, 102}

// Node is the number of a node, from 1.
type Node int

// ParseNode reads a name such as node2.
func ParseNode(name string) (Node, error) {
	for _, n := range Workers {
		if n.Name() == name {
			return n, nil
		}
	}
	for n := Node(1); n <= MaxNodes; n++ {
		if n.Name() == name {
			return n, nil
		}
	}
	return 0, fmt.Errorf("%q is not a node's name, such as node2", name)
}

// Name is the node's host name and its name in the API.
func (n Node) Name() string {
	if n.IsWorker() {
		return fmt.Sprintf("worker%d", n-Workers[0]+1)
	}
	return fmt.Sprintf("node%d", n)
}

// IsWorker reports whether it is one of Workers.
func (n Node) IsWorker() bool { return n >= Workers[0] }

// Zone deals the nodes out to three zones.
func (n Node) Zone() string { return fmt.Sprintf("zone-%c", "abc"[(n-1)%3]) }

// MAC stays the same over a power cut, so that neighbours need not learn it again.
func (n Node) MAC() string { return fmt.Sprintf("02:53:50:00:00:%02x", int(n)) }

// Spec is what the user asked for.
type Spec struct {
	Size   int    `json:"size"`
	Domain string `json:"domain"`
	IPv6   bool   `json:"ipv6"`
	// WithWorker adds the Workers, and the images of add-ons and of the former Kubernetes.
	WithWorker bool `json:"withWorker"`
}

// Validate reports everything that is wrong with the spec.
func (s Spec) Validate() error {
	var problems []error
	if s.Size < 1 || s.Size > MaxNodes {
		problems = append(problems, fmt.Errorf("--nodes is %d; use 1 to %d", s.Size, MaxNodes))
	}
	if reasons := validation.IsDNS1123Subdomain(s.Domain); len(reasons) > 0 {
		problems = append(problems, fmt.Errorf("--domain %q: %s", s.Domain, strings.Join(reasons, "; ")))
	}
	return errors.Join(problems...)
}

// Nodes lists every node, with power or without.
func (s Spec) Nodes() []Node {
	nodes := make([]Node, s.Size)
	for i := range nodes {
		nodes[i] = Node(i + 1)
	}
	return nodes
}

// Cgroup is the cluster's own cgroup in one hierarchy.
type Cgroup struct {
	// Controllers is empty in the unified hierarchy.
	Controllers []string `json:"controllers"`
	MountPoint  string   `json:"mountPoint"`
	Dir         string   `json:"dir"`
}

// Cluster is saved before anything starts, so that a crash leaves enough to clean up by.
type Cluster struct {
	Home `json:"-"`
	Spec
	Cgroups []Cgroup `json:"cgroups"`
}

const recordFile = "cluster.json"

// Load reads the saved cluster. Without one, the error is fs.ErrNotExist.
func Load(home Home) (Cluster, error) {
	c := Cluster{Home: home}
	data, err := os.ReadFile(home.State(recordFile))
	if err != nil {
		return c, err
	}
	return c, json.Unmarshal(data, &c)
}

// Save makes the state directory and records the cluster in it.
func (c Cluster) Save() error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.State("logs"), 0o700); err != nil {
		return err
	}
	partial := c.State(recordFile + ".partial")
	if err := os.WriteFile(partial, data, 0o600); err != nil {
		return err
	}
	return os.Rename(partial, c.State(recordFile))
}

// Firewall is the program that shows a node's rules for the cluster's IP family.
func (c Cluster) Firewall() string {
	if c.IPv6 {
		return "ip6tables"
	}
	return "iptables"
}
