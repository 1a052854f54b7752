package main

import (
	"errors"
	"fmt"
	"slices"
)

func printBackups(small, large *backupSide) error {
	row := func(what string, cell func(*backupSide) string) string {
		return what + "\t" + cell(small) + "\t" + cell(large)
	}
	figure := func(what string, decimals int, of func(*backupSide) samples) string {
		return row(what, func(s *backupSide) string { return of(s).format(decimals) })
	}
	ratio := func(what string, of func(*backupSide) float64) string {
		return row(what, func(s *backupSide) string { return fmt.Sprintf("%.2f", of(s)) })
	}
	streaming := func(s *backupSide) float64 {
		return slices.Max(slices.Concat(s.create.peakMiB, s.toS3.peakMiB, s.verify.peakMiB, s.same.cli.peakMiB))
	}
	sizes := row("database, MB", func(s *backupSide) string { return fmt.Sprint(s.part.OpenBytes / 1e6) })
	restoreTable := func(title string, of func(*backupSide) *restoreSide) error {
		return printTable(title, sizes,
			figure("local up --restore, s", 2, func(s *backupSide) samples { return of(s).seconds }),
			figure("the CLI's CPU time, s", 2, func(s *backupSide) samples { return of(s).cli.cpuSeconds }),
			figure("the CLI's peak memory, MiB", 0, func(s *backupSide) samples { return of(s).cli.peakMiB }),
			figure("  of that anonymous, MiB", 0, func(s *backupSide) samples { return of(s).cli.anonymousMiB }),
			figure("the supervisor's anonymous memory, MiB", 0, func(s *backupSide) samples { return of(s).supervisor.anonymousMiB }),
			figure("the supervisor's mapped file pages, MiB", 0, func(s *backupSide) samples { return of(s).supervisor.mappedMiB }))
	}
	return errors.Join(
		printTable("An encrypted backup of one member with Pods, ConfigMaps and Secrets", sizes,
			row("objects", func(s *backupSide) string { return fmt.Sprint(s.objects) }),
			row("stored, % of the database", func(s *backupSide) string { return fmt.Sprint(100 * s.part.Bytes / s.part.OpenBytes) }),
			figure("etcdctl snapshot save, s", 2, func(s *backupSide) samples { return s.save.seconds }),
			figure("  its CPU time, s", 2, func(s *backupSide) samples { return s.save.cpuSeconds }),
			figure("backup create to a directory, s", 2, func(s *backupSide) samples { return s.create.seconds }),
			figure("  its CPU time, s", 2, func(s *backupSide) samples { return s.create.cpuSeconds }),
			figure("  its peak memory, MiB", 0, func(s *backupSide) samples { return s.create.peakMiB }),
			figure("backup create to S3 on this machine, s", 2, func(s *backupSide) samples { return s.toS3.seconds }),
			figure("  its peak memory, MiB", 0, func(s *backupSide) samples { return s.toS3.peakMiB }),
			figure("backup verify, s", 2, func(s *backupSide) samples { return s.verify.seconds }),
			figure("  its peak memory, MiB", 0, func(s *backupSide) samples { return s.verify.peakMiB })),
		restoreTable("A restore into the same layout, until etcd serves a linearizable read; no apiserver starts", func(s *backupSide) *restoreSide { return &s.same }),
		printTable("The same by hand", sizes,
			figure("etcdutl snapshot restore and etcd's start, s", 2, func(s *backupSide) samples { return s.byHand }),
			figure("  of that etcdutl, s", 2, func(s *backupSide) samples { return s.etcdutl })),
		restoreTable("A restore into three shards", func(s *backupSide) *restoreSide { return &s.other }),
		printTable("A backup and a restore in summary", sizes,
			ratio("backup, ratio to etcdctl", func(s *backupSide) float64 { return s.create.seconds.median() / s.save.seconds.median() }),
			ratio("restore, ratio to etcdutl and etcd's start", func(s *backupSide) float64 { return s.same.seconds.median() / s.byHand.median() }),
			figure("backup extract of one namespace in 200, s", 2, func(s *backupSide) samples { return s.extract.seconds }),
			ratio("  ratio to the restore", func(s *backupSide) float64 { return s.extract.seconds.median() / s.same.seconds.median() }),
			row("streaming memory in any run, MiB", func(s *backupSide) string { return fmt.Sprintf("%.0f", streaming(s)) })))
}
