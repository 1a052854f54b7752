package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// samples are measurements of one thing, in one unit.
type samples []float64

// quantile is by nearest rank, so it is always a value that was measured.
func (s samples) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(q*float64(len(s))))-1)]
}

func (s samples) median() float64 { return s.quantile(0.5) }

func (s samples) format(decimals int) string {
	return fmt.Sprintf("%.*f (%.*f to %.*f)", decimals, s.median(), decimals, slices.Min(s), decimals, slices.Max(s))
}

// printTable takes rows with a tab between cells.
func printTable(title string, rows ...string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintf(table, "\n%s\n  %s\n", title, strings.Join(rows, "\n  ")); err != nil {
		return err
	}
	return table.Flush()
}
