PROVIDER_TARBALL := dist/cluster-api-provider-image.tar
# IMAGE, with -cluster-api after its repository.
PROVIDER_IMAGE = $(shell sed -E 's|(:[^:/]+)?$$|-cluster-api&|' <<<'$(IMAGE)')
# clusterctl takes only semantic versions, and wants a local repository in this shape.
PROVIDER_VERSION = $(if $(filter v%,$(VERSION)),$(VERSION),v0.0.0-dev)
PROVIDER_DIR = dist/control-plane-shardplane/$(PROVIDER_VERSION)

.PHONY: provider
provider: build ## Pack the Cluster API provider's image, and write clusterctl's files, into dist/
	GOOS= GOARCH= go run -C hack/image . -name '$(PROVIDER_IMAGE)' -output '$(CURDIR)/$(PROVIDER_TARBALL)' '$(CURDIR)/bin/cluster-api-provider'
	GOOS= GOARCH= go run ./hack/clusterctlgen -version $(PROVIDER_VERSION) -image '$(PROVIDER_IMAGE)' $(PROVIDER_DIR)

CLUSTER_API_MODULE := sigs.k8s.io/cluster-api
CLUSTER_API_DIR := $(TOOLS)/clusterapi
CLUSTER_API := $(CLUSTER_API_DIR)/source

# The file says where to find its CRDs, roles and webhooks.
$(CLUSTER_API): hack/clusterapi/go.mod
	go build -C hack/clusterapi -ldflags=-s -o '$(CLUSTER_API_DIR)/' tool
	go list -C hack/clusterapi -m -f '{{.Dir}}' $(CLUSTER_API_MODULE) >'$@'
