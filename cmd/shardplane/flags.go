package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// text is a flag that may be left out but not left empty, as a shell's unset variable would leave it.
// It takes one value, so that `-f a -f b` cannot seem to have checked both.
type text string

func textFlag(cmd *cobra.Command, name, shorthand, usage string) *text {
	t := new(text)
	cmd.Flags().VarP(t, name, shorthand, usage)
	return t
}

func (t *text) String() string { return string(*t) }
func (t *text) Type() string   { return "string" }

func (t *text) Set(value string) error {
	if value == "" {
		return errors.New("it is empty")
	}
	if *t != "" && *t != text(value) {
		return fmt.Errorf("it is already %q; give it once", *t)
	}
	*t = text(value)
	return nil
}

// names is a flag that may be given several times, but never empty.
type names []string

func namesFlag(cmd *cobra.Command, list *[]string, name, usage string) {
	cmd.Flags().Var((*names)(list), name, usage)
}

func (n *names) String() string { return strings.Join(*n, ",") }
func (n *names) Type() string   { return "strings" }

func (n *names) Set(value string) error {
	added := strings.Split(value, ",")
	if slices.Contains(added, "") {
		return errors.New("a name is empty")
	}
	*n = append(*n, added...)
	return nil
}

// format is the --output flag.
type format string

const (
	textFormat format = "text"
	jsonFormat format = "json"
	wideFormat format = "wide"
)

// formatFlag takes text, json and those in more.
func formatFlag(cmd *cobra.Command, more ...format) *format {
	f := formatValue{chosen: new(textFormat), all: []string{string(textFormat)}}
	for _, other := range append(more, jsonFormat) {
		f.all = append(f.all, string(other))
	}
	cmd.Flags().VarP(f, "output", "o", "the `FORMAT`: "+f.choices())
	must(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.all, cobra.ShellCompDirectiveNoFileComp)))
	return f.chosen
}

type formatValue struct {
	chosen *format
	all    []string
}

func (f formatValue) String() string { return string(*f.chosen) }
func (f formatValue) Type() string   { return "string" }

func (f formatValue) Set(value string) error {
	if *f.chosen = format(value); !slices.Contains(f.all, value) {
		return errors.New("it takes " + f.choices())
	}
	return nil
}

func (f formatValue) choices() string {
	last := len(f.all) - 1
	return strings.Join(f.all[:last], ", ") + " or " + f.all[last]
}

// revision is a flag with a revision's number. It is 0 when left out.
type revision int64

func revisionFlag(cmd *cobra.Command, name, usage string) *revision {
	r := new(revision)
	cmd.Flags().Var(r, name, usage)
	return r
}

func (r *revision) String() string { return strconv.FormatInt(int64(*r), 10) }
func (r *revision) Type() string   { return "int" }

func (r *revision) Set(value string) error {
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil || number < 1 {
		return errors.New("write a number that `rollout history` lists")
	}
	*r = revision(number)
	return nil
}

func shardFlag(cmd *cobra.Command) *text {
	shard := textFlag(cmd, "shard", "", "the shard's `NAME`; the one that holds all other kinds is called default")
	must(cmd.RegisterFlagCompletionFunc("shard", completeShard))
	return shard
}

// dirFlag is the required --dir of the local commands.
func dirFlag(cmd *cobra.Command) *text {
	dir := textFlag(cmd, "dir", "", "the directory `DIR` of the plane's data, keys and logs")
	must(cmd.MarkFlagRequired("dir"))
	must(cmd.MarkFlagDirname("dir"))
	return dir
}

// must is for errors that only a misspelt flag name in this package can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// timeout is the --timeout flag of a command that waits.
type timeout time.Duration

func timeoutFlag(cmd *cobra.Command, standard time.Duration) *timeout {
	t := new(timeout(standard))
	cmd.Flags().Var(t, "timeout", "how long to wait")
	return t
}

func (t *timeout) String() string { return time.Duration(*t).String() }
func (t *timeout) Type() string   { return "duration" }

func (t *timeout) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("write a positive duration, such as 90s or 5m")
	}
	*t = timeout(d)
	return nil
}

func (t *timeout) apply(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, time.Duration(*t), fmt.Errorf("the --timeout of %s passed", t))
}

// action makes a command's work from a function whose context ends with the timeout.
func (t *timeout) action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return action(func(cmd *cobra.Command, args []string) error {
		ctx, cancel := t.apply(cmd.Context())
		defer cancel()
		return work(ctx, args)
	})
}
