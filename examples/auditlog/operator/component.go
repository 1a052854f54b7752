package operator

import (
	"cmp"
	"embed"
	"io/fs"
	"net/http"

	"github.com/shardplane/shardplane/examples/auditlog/api"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
	"github.com/shardplane/shardplane/support/stateful/migration"
	"github.com/shardplane/shardplane/support/stateful/writer"
)

//go:embed all:assets
var assets embed.FS

type values struct {
	Name, Image, WriterURL string
	Stateful               bool
	Spec                   api.Spec
	Credentials            credentials
}

var paths = []writer.Path{
	{Prefix: "/v1/batches", Methods: []string{http.MethodPost}},
	{Prefix: "/v1/events", Methods: []string{http.MethodGet}},
}

// declare says what an AuditLog consists of. It does no I/O.
func declare(log *api.AuditLog, image string, secret credentials, moved migration.State) []*component.Component {
	spec, isStateful := log.Spec, log.Spec.Workload == api.StatefulSet
	templates, _ := fs.Sub(assets, "assets")
	store := component.New("store", templates, values{
		Name: log.Name, Image: cmp.Or(spec.Image, image), WriterURL: "https://" + writerHost(log),
		Stateful: isStateful, Spec: spec, Credentials: secret,
	}).
		OnlyIf(isStateful, "statefulset.yaml").
		OnlyIf(!isStateful, "deployment.yaml").
		OnlyIf(spec.IngressHost != "", "ingress.yaml").
		OnlyIf(spec.Gateway != "", "httproute.yaml")
	if isStateful {
		stateful.Declare(store, stateful.Spec{
			Strategy:   stateful.Partitioned(spec.Partition),
			PerReplica: []stateful.Volume{{Name: "data", Size: *spec.Size, ClassName: spec.StorageClassName}},
		})
	}
	writer.Declare(store, writer.API{Service: log.Name, Port: "https", Proxy: "proxy", Paths: paths})
	return moved.Components(store)
}

func migrationOf(log *api.AuditLog) migration.Migration {
	return migration.Migration{Deployment: log.Name, Claim: log.Name, StatefulSet: log.Name, Volume: "data", Program: "auditlog"}
}

func builderFor(log *api.AuditLog) component.Builder {
	return component.Builder{Scheme: scheme, Namespace: log.Namespace, Labels: map[string]string{"examples.shardplane.io/auditlog": log.Name}}
}
