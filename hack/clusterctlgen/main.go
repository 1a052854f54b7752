// Clusterctlgen writes the files from which clusterctl installs the Cluster API provider.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	provider "github.com/shardplane/shardplane/cluster-api-provider"
)

func main() {
	version := flag.String("version", "", "the release's `VERSION`")
	image := flag.String("image", "", "the provider's `IMAGE`")
	flag.Parse()
	if *version == "" || *image == "" || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: clusterctlgen -version VERSION -image IMAGE DIR")
		os.Exit(2)
	}
	if err := write(flag.Arg(0), *version, *image); err != nil {
		fmt.Fprintln(os.Stderr, "clusterctlgen:", err)
		os.Exit(1)
	}
}

func write(dir, version, image string) error {
	files, err := provider.ClusterctlFiles(version, image)
	errs := []error{err, os.MkdirAll(dir, 0o755)}
	for name, data := range files {
		errs = append(errs, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	return errors.Join(errs...)
}
