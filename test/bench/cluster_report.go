package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

func printCluster(sides []*clusterSide) error {
	rows := []string{""}
	for _, side := range sides {
		rows[0] += "\t" + side.name
	}
	rows[0] += "\tratios to the first"
	row := func(name string, decimals int, of func(*clusterSide) samples) {
		var ratios string
		for i, side := range sides {
			name += "\t" + of(side).format(decimals)
			if base := of(sides[0]).median(); i > 0 && base > 0 {
				ratios += fmt.Sprintf("%.2f ", of(side).median()/base)
			}
		}
		rows = append(rows, name+"\t"+ratios)
	}
	for i, kind := range kindNames {
		row(kind+", calm, p50 ms", 1, func(s *clusterSide) samples { return s.calm[i].p50 })
		row(kind+", calm, p99 ms", 1, func(s *clusterSide) samples { return s.calm[i].p99 })
		row(kind+", storm, p50 ms", 0, func(s *clusterSide) samples { return s.storm[i].p50 })
		row(kind+", storm, p99 ms", 0, func(s *clusterSide) samples { return s.storm[i].p99 })
	}
	row("Events stored a second", 0, func(s *clusterSide) samples { return s.events })
	row("other writes failed in the storm, %", 1, func(s *clusterSide) samples { return s.stormFailed })
	row("other writes failed once Events are at the quota, %", 1, func(s *clusterSide) samples { return s.fullFailed })

	costs := []string{"\t\tMiB at the start\tcalm\tstorm\tmillicores, calm\tstorm"}
	for _, side := range sides {
		for _, name := range slices.Sorted(maps.Keys(side.costs)) {
			c := side.costs[name]
			costs = append(costs, fmt.Sprintf("%s\t%s\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f", side.name, name,
				c.idleMiB.median(), c.calmMiB.median(), c.stormMiB.median(), c.calmMillicores.median(), c.stormMillicores.median()))
		}
	}
	return errors.Join(printTable(fmt.Sprintf("The writes of %d nodes", nodeCount), rows...), printTable("What each process takes", costs...))
}

// chartCluster gives all times one scale.
func (c *chart) chartCluster(sides []*clusterSide) {
	bars := func(of func(*clusterSide) samples) (all []bar) {
		for _, side := range sides {
			all = append(all, bar{side.name, of(side).median()})
		}
		return all
	}
	var slowest float64
	for _, side := range sides {
		for _, kind := range side.storm {
			slowest = max(slowest, kind.p99.median())
		}
	}
	for i, kind := range kindNames {
		c.add(kind+": p99 of writes during a storm of Events", " ms", slowest, bars(func(s *clusterSide) samples { return s.storm[i].p99 })...)
	}
	c.add("Writes of those kinds that fail once Events have filled the quota", "%", 100, bars(func(s *clusterSide) samples { return s.fullFailed })...)
}
