package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// figure is one row. A cost is shown with its growth, and a write must not happen.
type figure struct {
	name     string
	decimals int
	value    func(stage) float64
	cost     bool
	write    bool
}

var figures = []figure{
	{name: "peak memory, MiB", cost: true, value: func(s stage) float64 { return s.peakMiB }},
	{name: "memory when idle, MiB", cost: true, value: func(s stage) float64 { return s.residentMiB }},
	{name: "creation, s", cost: true, decimals: 1, value: func(s stage) float64 { return s.forAll(s.creation.Seconds()) }},
	{name: "  of the operator's processor, s", cost: true, decimals: 1, value: func(s stage) float64 { return s.forAll(s.creationCPU.Seconds()) }},
	{name: "  writes a plane", value: func(s stage) float64 { return float64(s.creationWrites) / float64(s.added) }},
	{name: "  passes a plane", decimals: 1, value: func(s stage) float64 { return float64(s.creationPasses) / float64(s.added) }},
	{name: "left idle, s", value: func(s stage) float64 { return s.idle.Seconds() }},
	{name: "  cores", cost: true, decimals: 3, value: func(s stage) float64 { return s.idleCores }},
	{name: "  writes", write: true, value: func(s stage) float64 { return float64(s.idleWrites) }},
	{name: "sidecars' checks", value: func(s stage) float64 { return float64(s.sidecarChecks) }},
	{name: "  writes", write: true, value: func(s stage) float64 { return float64(s.sidecarWrites) }},
	{name: "restart with another image, s", cost: true, decimals: 1, value: func(s stage) float64 { return s.restart.Seconds() }},
	{name: "  of the operator's processor, s", cost: true, decimals: 1, value: func(s stage) float64 { return s.restartCPU.Seconds() }},
	{name: "  writes", write: true, value: func(s stage) float64 { return float64(s.restartWrites) }},
	{name: "shardplane list, s", cost: true, decimals: 2, value: func(s stage) float64 { return s.list.Seconds() }},
}

// forAll scales a cost of the added planes to the whole fleet, so that sizes compare.
func (s stage) forAll(cost float64) float64 { return cost * float64(s.planes) / float64(s.added) }

// growth is a cost per plane at the last size over that at the size before. Linear is 1.
func (f figure) growth(stages []stage) float64 {
	last, before := stages[len(stages)-1], stages[max(0, len(stages)-2)]
	return f.value(last) / float64(last.planes) / (f.value(before) / float64(before.planes))
}

func printStages(stages []stage) error {
	var text strings.Builder
	text.WriteString("\nplanes")
	for _, s := range stages {
		fmt.Fprint(&text, "\t", s.planes)
	}
	text.WriteString("\ta plane's share, against the size before\n")
	for _, f := range figures {
		text.WriteString(f.name)
		for _, s := range stages {
			fmt.Fprintf(&text, "\t%.*f", f.decimals, f.value(s))
		}
		if text.WriteString("\t"); f.cost {
			fmt.Fprintf(&text, "%.2f", f.growth(stages))
		}
		text.WriteString("\n")
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := table.Write([]byte(text.String()))
	return errors.Join(err, table.Flush())
}

func printEdits(e edits) {
	median := func(d []time.Duration) time.Duration { return slices.Sorted(slices.Values(d))[(len(d)-1)/2] }
	spread := func(d []time.Duration) string {
		return fmt.Sprintf("%.2f s (%.2f to %.2f)", median(d).Seconds(), slices.Min(d).Seconds(), slices.Max(d).Seconds())
	}
	fmt.Printf("\nan edit is applied after %s, and with %d planes broken after %s: a ratio of %.2f\n",
		spread(e.calm), e.broken, spread(e.troubled), median(e.troubled).Seconds()/median(e.calm).Seconds())
	fmt.Printf("peak memory with those broken: %.0f MiB\na sidecar that finds work writes its Lease %d times\n", e.peakMiB, e.writesWhenDue)
}

// checkNoIdleWrites is the one judgement of a run: speed and memory depend on the machine, and this does not.
func checkNoIdleWrites(stages []stage) error {
	for _, f := range figures {
		if f.write && slices.ContainsFunc(stages, func(s stage) bool { return f.value(s) > 0 }) {
			return errors.New("something was written to a settled fleet")
		}
	}
	return nil
}
