// Command weed prints the path of the S3 server that tests use, and fetches it if need be. Run it
// before tests that will have no network.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/shardplane/shardplane/internal/testenv"
)

func main() {
	path, err := testenv.S3Binary(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	fmt.Println(path)
}
