package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const blank = "-"

// WriteText writes the form for people: a verdict, a table of shards, and what else needs attention.
func (p Plane) WriteText(w io.Writer) error {
	verdict := p.verdict()
	lines := []string{p.Name + ": " + verdict}
	if len(p.Shards) > 0 {
		lines = append(lines, "SHARD\tMEMBERS\tLEADER\tSIZE\tIN USE\tQUOTA\tKINDS")
	}
	for _, s := range p.Shards {
		lines = append(lines, s.row())
	}
	said := verdict
	note := func(topic, text string) {
		if !strings.Contains(said, text) {
			lines, said = append(lines, topic+": "+text), said+"\n"+text
		}
	}
	if c := meta.FindStatusCondition(p.Conditions, v1alpha1.ConditionValidConfiguration); c != nil && c.Status != "True" {
		note("Configuration", c.Message)
	}
	if c := meta.FindStatusCondition(p.Conditions, v1alpha1.ConditionProgressing); c != nil && c.Status == "True" {
		note("Progressing", c.Message)
	}
	if c := meta.FindStatusCondition(p.Conditions, v1alpha1.ConditionExposed); c != nil && c.Status != "True" {
		note("Not exposed", c.Message)
	}
	if c := meta.FindStatusCondition(p.Conditions, v1alpha1.ConditionAddOnsFailing); c != nil {
		note("Add-ons", c.Message)
	}
	if c := meta.FindStatusCondition(p.Conditions, v1alpha1.ConditionSurvivesNodeLoss); c != nil && c.Reason == v1alpha1.ReasonMembersShareNode {
		note("Placement", c.Message)
	}
	for _, s := range p.Shards {
		if h := s.Healing; h != nil {
			note(fmt.Sprintf("Shard %s (%s)", s.Name, h.Reason), h.Message)
		}
		note("Shard "+s.Name, s.Problem)
		for _, entry := range s.Unmatched {
			note("Shard "+s.Name, entry.Message)
		}
		if r := s.Rollout; r != nil && r.Message != "" {
			note(fmt.Sprintf("Rollout of shard %s (%s)", s.Name, r.Phase), r.Message)
		}
	}
	if m := p.Move; Moving(m) && m.KeysTotal > 0 {
		lines = append(lines, fmt.Sprintf("Move (%s): %d of %d keys copied, %d revisions behind", m.Phase, m.KeysCopied, m.KeysTotal, m.LagRevisions))
	} else if m != nil && !Moving(m) {
		note("Last move", DescribeMove(m))
	}
	p.noteBackups(note, time.Now())
	for _, a := range p.Certificates.Authorities {
		if r := a.Rotation; r != nil {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("Rotation of %s (%s): %s", a.Name, r.Phase, r.Message), ": "))
		}
	}
	note("Next expiry", nextExpiry(p.Certificates))
	return WriteTable(w, lines)
}

// nextExpiry names the certificate or authority that ends first, if there is any.
func nextExpiry(c v1alpha1.CertificatesStatus) (text string) {
	when := func(t metav1.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
	var first metav1.Time
	if leaf := c.EarliestLeaf; leaf != nil {
		first, text = leaf.ExpirationTime, fmt.Sprintf("%s, certificate %s, which is renewed on %s", when(leaf.ExpirationTime), leaf.Name, when(leaf.RenewalTime))
	}
	for _, a := range c.Authorities {
		// No certificate outlasts its authority, so on a tie it is the authority that needs replacing.
		if text == "" || !first.Before(&a.ExpirationTime) {
			first, text = a.ExpirationTime, fmt.Sprintf("%s, authority %s", when(a.ExpirationTime), a.Name)
		}
	}
	return text
}

// WriteTable aligns the cells of lines, which tabs part.
func WriteTable(w io.Writer, lines []string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, strings.Join(lines, "\n")+"\n"); err != nil {
		return err
	}
	return table.Flush()
}

func (p Plane) verdict() string {
	available := meta.FindStatusCondition(p.Conditions, v1alpha1.ConditionAvailable)
	var trouble string
	degraded := meta.IsStatusConditionTrue(p.Conditions, v1alpha1.ConditionDegraded)
	if degraded {
		trouble = meta.FindStatusCondition(p.Conditions, v1alpha1.ConditionDegraded).Message
	}
	switch {
	case available == nil:
		return "No status yet. Is the operator running?"
	case available.Status != "True":
		if strings.Contains(available.Message, trouble) {
			trouble = ""
		}
		return sentences("Not available", available.Message, trouble)
	case degraded:
		return sentences("Degraded, still serving", trouble)
	case p.Endpoint != "":
		return "Available at " + p.Endpoint
	}
	return "Available."
}

func sentences(parts ...string) string {
	var full []string
	for _, part := range parts {
		if part != "" {
			full = append(full, strings.TrimSuffix(part, ".")+".")
		}
	}
	return strings.Join(full, " ")
}

// row shows the largest member's sizes, because that one reaches the quota first.
func (s Shard) row() string {
	var healthy int
	var largest Member
	leader := blank
	for _, m := range s.Members {
		if m.Healthy {
			healthy++
		}
		if m.Leader {
			leader = m.Name
		}
		if m.DBSize > largest.DBSize {
			largest = m
		}
	}
	members := fmt.Sprintf("%d/%d", healthy, len(s.Members))
	if len(s.Endpoints) > 0 {
		members = "unmanaged"
	}
	kinds := cmp.Or(strings.Join(s.Kinds, ", "), "all others")
	return strings.Join([]string{s.Name, members, leader, size(largest.DBSize), size(largest.DBSizeInUse), size(s.QuotaBytes), kinds}, "\t")
}

func size(bytes int64) string {
	if bytes <= 0 {
		return blank
	}
	return humanize.IBytes(uint64(bytes))
}
