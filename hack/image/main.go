// Command image packs static programs into a non-root image, without Docker.
// The first program is the entry point. The Dockerfile gives the same layout.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shardplane/shardplane/hack/image/archive"
)

func main() {
	name := flag.String("name", "", "the image's `REPOSITORY:TAG`")
	output := flag.String("output", "", "the `TARBALL` to write")
	flag.Parse()
	if *name == "" || *output == "" || flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: image -name REPOSITORY:TAG -output TARBALL PROGRAM...")
		os.Exit(2)
	}
	image := archive.Image{
		Name:       *name,
		Programs:   flag.Args(),
		User:       "65532:65532",
		Entrypoint: []string{filepath.Base(flag.Arg(0))},
	}
	if err := image.Write(*output); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
