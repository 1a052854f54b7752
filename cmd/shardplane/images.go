package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/version"
)

func newImages() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "images [-f FILE] [--image-mirror REGISTRY]",
		Short: "List every image that the operator, a plane and its workers pull, offline",
		Long: `List every image that the operator, a plane and its workers pull, offline.

With --image-mirror each line also has the name that the image must have there.
The images of containers that your patches add are not listed.`,
		Example: `  shardplane images -f plane.yaml
  shardplane images --image-mirror registry.example.com | xargs -L1 crane copy`,
		Args: cobra.NoArgs,
	}
	path := textFlag(cmd, "filename", "f", "the `FILE` with a plane (default one with an empty spec)")
	mirror := textFlag(cmd, "image-mirror", "", "the `REGISTRY` that the operator is installed with")
	cmd.PreRunE = func(*cobra.Command, []string) error { return version.CheckMirror(mirror.String()) }
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		hcp := &v1alpha1.HostedControlPlane{}
		if path.String() != "" {
			file, err := readSpec(cmd, path)
			if err != nil {
				return err
			}
			hcp = file.Plane
		}
		p := (&plane.Plane{DesiredSpec: &hcp.Spec}).Under(record.New(record.Owner{}, &hcp.Spec, time.Time{}))
		list := func(mirror string) []string {
			images := append([]string{version.ImageAt(mirror)}, p.Images(mirror).All()...)
			for _, own := range []string{p.Spec.Images.Shardplane, p.Spec.Images.Relay} {
				if own != "" {
					images = append(images, own)
				}
			}
			return images
		}
		mirrored := list(mirror.String())
		if mirror.String() != "" {
			p.Spec.Images.Mirror = "" // so that the first column has the origin
		}
		for i, image := range list("") {
			if mirror.String() != "" {
				image += " " + mirrored[i]
			}
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), image); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}
