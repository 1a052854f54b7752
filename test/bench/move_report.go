package main

import (
	"errors"
	"fmt"
)

// printMoves takes few objects, many, and perhaps many under another release.
func printMoves(sides []*moveSide, byHand *handSide) error {
	row := func(what string, cell func(*moveSide) string) string {
		for _, s := range sides {
			what += "\t" + cell(s)
		}
		return what
	}
	few, many := sides[0], sides[1]
	rows := []string{
		row("objects", func(s *moveSide) string { return fmt.Sprint(s.objects.Count) }),
		row("pause that the plane reports, s", func(s *moveSide) string { return s.pause.format(3) }),
		row("slowest write of ConfigMaps, s", func(s *moveSide) string { return s.moving.slowest.format(3) }),
		row("failed writes of ConfigMaps", func(s *moveSide) string { return s.moving.failures() }),
		row("failed writes of Secrets, which stay", func(s *moveSide) string { return s.staying.failures() }),
		row("p99 of Secrets during the move, s", func(s *moveSide) string { return s.staying.p99.format(3) }),
		row("  before and after it, s", func(s *moveSide) string { return s.staying.calmP99.format(3) }),
		row("mover's peak memory beside its files, MiB", func(s *moveSide) string { return s.peakMiB.format(0) }),
		row("whole move, s", func(s *moveSide) string { return s.whole.format(1) }),
		row("  as plan had estimated it, s", func(s *moveSide) string { return s.estimate.format(0) }),
		row("  over that of the most objects", func(s *moveSide) string { return fmt.Sprintf("%.2f", s.whole.median()/many.whole.median()) }),
	}
	if len(sides) > 2 {
		rows[0] += ", with -other-cli"
	}
	return errors.Join(
		printTable("A live move of ConfigMaps of 1 KiB under writes, with every object and acknowledged write found afterwards", rows...),
		printTable(fmt.Sprintf("The same by hand, with %d objects", byHand.objects.Count),
			fmt.Sprintf("etcdctl make-mirror, keys a second over %s\t%s", mirrorSample, byHand.mirrorKeysPerSecond.format(0)),
			"stop, copy and start until ready, s\t"+byHand.outage.format(1),
			"its longest gap of ConfigMaps, s\t"+byHand.moving.gap.format(1),
			fmt.Sprintf("ratio of the live move's gap to that\t%.3f", few.moving.gap.median()/byHand.moving.gap.median())))
}

func (k *kindSide) failures() string { return fmt.Sprintf("%d of %d", k.failed, k.failed+k.acked) }
