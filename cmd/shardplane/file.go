package main

import (
	"context"

	"github.com/spf13/cobra"

	operator "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/manifest"
)

// fileFlag is the required -f of the commands that take a spec.
func fileFlag(cmd *cobra.Command) *text {
	file := textFlag(cmd, "filename", "f", "the `FILE` with the plane, in YAML or JSON, or - for standard input")
	must(cmd.MarkFlagRequired("filename"))
	must(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	return file
}

// readSpec reads a valid spec, and tells the user of all in it that has no effect.
func readSpec(cmd *cobra.Command, path *text) (*manifest.File, error) {
	return readEdit(cmd, path, nil)
}

func readEdit(cmd *cobra.Command, path *text, running manifest.Running) (*manifest.File, error) {
	file, err := readFile(cmd, path, running)
	if err == nil {
		printAdvice(cmd, file)
	}
	return file, err
}

func printAdvice(cmd *cobra.Command, file *manifest.File) {
	printNotes(cmd, file)
	if file.Conversion != nil && file.Conversion.Unfinished {
		cmd.PrintErrf("note: a HyperShift manifest cannot have those fields; set them in what `%s convert -f FILE` prints\n", cmd.Root().DisplayName())
	}
}

func printNotes(cmd *cobra.Command, file *manifest.File) {
	for _, note := range file.Notes {
		cmd.PrintErrln("note:", note)
	}
	if file.Plane == nil {
		return
	}
	for _, e := range plane.Unsupported(&file.Plane.Spec) {
		cmd.PrintErrf("warning: %s: %s\n", e.Field, e.Detail)
	}
}

func readFile(cmd *cobra.Command, path *text, running manifest.Running) (*manifest.File, error) {
	return interruptibly(cmd, func() (*manifest.File, error) {
		return manifest.ReadEdit(path.String(), cmd.InOrStdin(), running, planeChecks...)
	})
}

var planeChecks = []manifest.Check{operator.CheckPodSettings, serverconfig.Check}

// interruptibly gives way to an interrupt, which a read from a terminal or a pipe would not.
func interruptibly(cmd *cobra.Command, read func() (*manifest.File, error)) (*manifest.File, error) {
	var file *manifest.File
	done := make(chan error, 1)
	go func() {
		var err error
		file, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return file, err
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}
