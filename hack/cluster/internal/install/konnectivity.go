package install

import (
	"context"
	"fmt"
	"log"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
)

const konnectivity = "sigs.k8s.io/apiserver-network-proxy"

var konnectivityParts = []string{"server", "agent"}

// konnectivityModule takes the client of the same release, which upstream's go.mod has from a directory.
const konnectivityModule = `module konnectivity

go 1.26

require %[1]s v%[2]s

replace %[1]s/konnectivity-client => %[1]s/konnectivity-client v%[2]s
`

func buildKonnectivity(ctx context.Context, home layout.Home) error {
	module := fmt.Appendf(nil, konnectivityModule, konnectivity, layout.KonnectivityVersion)
	for _, part := range konnectivityParts {
		if exists(home.Konnectivity(part)) {
			continue
		}
		log.Printf("building Konnectivity's %s %s", part, layout.KonnectivityVersion)
		if err := build(ctx, home.Konnectivity(part), konnectivity+"/cmd/"+part, module); err != nil {
			return err
		}
	}
	return nil
}
