package main

import (
	"errors"
	"fmt"
)

func printMoves(few, many *moveSide, byHand *handSide) error {
	row := func(what string, cell func(*moveSide) string) string {
		return what + "\t" + cell(few) + "\t" + cell(many)
	}
	gap, speedup := many.moving.gap.median(), many.keysPerSecond.median()/byHand.mirrorKeysPerSecond.median()
	return errors.Join(
		printTable("A live move of ConfigMaps of 1 KiB under writes, with every object and acknowledged write found afterwards",
			row("objects", func(s *moveSide) string { return fmt.Sprint(s.objects.Count) }),
			row("longest gap of ConfigMaps, s", func(s *moveSide) string { return s.moving.gap.format(2) }),
			row("longest gap of Secrets, which stay, s", func(s *moveSide) string { return s.staying.gap.format(2) }),
			row("failed writes of ConfigMaps", func(s *moveSide) string { return s.moving.failures() }),
			row("failed writes of Secrets", func(s *moveSide) string { return s.staying.failures() }),
			row("pause that the plane reports, s", func(s *moveSide) string { return s.pause.format(2) }),
			row("keys copied and compared a second", func(s *moveSide) string { return s.keysPerSecond.format(0) }),
			row("mover's peak memory, MiB", func(s *moveSide) string { return s.peakMiB.format(0) }),
			row("whole move, s", func(s *moveSide) string { return s.whole.format(1) })),
		printTable(fmt.Sprintf("The same by hand, with %d objects", byHand.objects.Count),
			fmt.Sprintf("etcdctl make-mirror, keys a second over %s\t%s", mirrorSample, byHand.mirrorKeysPerSecond.format(0)),
			"stop, copy and start until ready, s\t"+byHand.outage.format(1),
			"its longest gap of ConfigMaps, s\t"+byHand.moving.gap.format(1),
			fmt.Sprintf("ratio of the live move's gap to that\t%.3f", gap/byHand.moving.gap.median()),
			fmt.Sprintf("ratio of the live move's copy rate to make-mirror's\t%.1f", speedup)))
}

func (k *kindSide) failures() string { return fmt.Sprintf("%d of %d", k.failed, k.failed+k.acked) }
