package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/cli/diagnose"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/version"
)

func newDiagnose() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diagnose " + targetUsage + " [--to FILE]",
		Short: "Write a support bundle of a plane's objects, status and logs, with no secrets",
		Example: `  shardplane diagnose demo -n demo
  shardplane diagnose --dir ./demo --to demo.tar.gz`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, 5*time.Minute)
	to := textFlag(cmd, "to", "", "the new `FILE` to write (default shardplane-TIME.tar.gz)")
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		var bundle diagnose.Bundle
		if err := plane.Diagnose(ctx, &bundle); err != nil {
			return err
		}
		status, err := plane.Status(ctx)
		diagnose.AddYAML(&bundle, "status", status, err)
		bundle.Add("version.txt", []byte(version.String()+"\n"), nil)

		name := "shardplane-" + time.Now().UTC().Format("20060102T150405Z")
		path := cmp.Or(to.String(), name+".tar.gz")
		var packed bytes.Buffer
		if err := bundle.Write(&packed, name); err != nil {
			return err
		}
		if err := atomicfile.Create(path, &packed); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists; remove it, or name another file with --to", path)
		} else if err != nil {
			return err
		}
		for line := range strings.Lines(bundle.Missing()) {
			cmd.PrintErr("note: it lacks ", line)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
		return err
	})
	return cmd
}
