package main

import (
	"context"
	"errors"
	"fmt"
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
