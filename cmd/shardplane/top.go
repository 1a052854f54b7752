package main

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/etcd/load"
)

func newTop() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top " + gaugeUsage,
		Short: "Show each kind's shard, objects, bytes and writes a second",
		Long: `Show each kind's shard, objects, bytes and writes a second. It only reads.

On a terminal it refreshes until it is interrupted. Otherwise it prints one sample.`,
		Example: `  shardplane top demo -n demo --sort-by writes
  shardplane top --dir ./demo -o json
  shardplane top --endpoints https://127.0.0.1:2379 --cacert ca.crt --cert client.crt --key client.key`,
	}
	gauge, format, by := gaugeFlags(cmd, 5*time.Second), formatFlag(cmd), orderFlag(cmd)
	once := cmd.Flags().Bool("once", false, "print one sample, on a terminal too")
	anything := func(load.Target) error { return nil }
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		sample, err := gauge.firstSample(cmd, args, anything)
		if err != nil {
			return err
		}
		text := func() string {
			sample.Sort(load.Order(*by))
			return sample.Text()
		}
		screen, live := progress.NewScreen(cmd.OutOrStdout())
		switch {
		case *format == jsonFormat:
			sample.Sort(load.Order(*by))
			return sample.WriteJSON(cmd.OutOrStdout())
		case *once || !live:
			_, err = io.WriteString(cmd.OutOrStdout(), text())
			return err
		}
		for ctx := cmd.Context(); ctx.Err() == nil; sample, err = gauge.sample(ctx, args, anything) {
			if err == nil {
				screen.Show(text())
				continue
			}
			// An outage is what people watch for, so it does not end the command.
			screen.Show(err.Error())
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
		return nil
	})
	return cmd
}

// order is the --sort-by flag.
type order load.Order

var orders = []string{string(load.ByBytes), string(load.ByObjects), string(load.ByWrites)}

func orderFlag(cmd *cobra.Command) *order {
	o := new(order(load.ByBytes))
	cmd.Flags().Var(o, "sort-by", "the `COLUMN` to sort by: bytes, objects or writes")
	must(cmd.RegisterFlagCompletionFunc("sort-by", cobra.FixedCompletions(orders, cobra.ShellCompDirectiveNoFileComp)))
	return o
}

func (o *order) String() string { return string(*o) }
func (o *order) Type() string   { return "string" }

func (o *order) Set(value string) error {
	if *o = order(value); !slices.Contains(orders, value) {
		return errors.New("it takes bytes, objects or writes")
	}
	return nil
}
