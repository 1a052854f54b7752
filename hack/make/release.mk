PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
RELEASE_URL ?= https://github.com/shardplane/shardplane/releases/download/$(VERSION)
# Without -trimpath the bytes depend on the checkout's place, but the other targets' build cache serves.
RELEASE_FLAGS ?= -trimpath

release-dir = dist/$(VERSION)
stage = dist/stage
image-programs = $(foreach platform,$(filter linux/%,$(PLATFORMS)),$(addprefix ../../$(stage)/$(platform)/,control-plane-operator etcd-defrag etcd-router))
provider-programs = $(patsubst %,../../$(stage)/%/cluster-api-provider,$(filter linux/%,$(PLATFORMS)))

.PHONY: release
release: ## Build all files of release VERSION into dist/VERSION, for PLATFORMS
	@[[ '$(VERSION)' =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$$ ]] || { echo 'VERSION is "$(VERSION)"; tag the commit, or pass one such as VERSION=v1.2.3' >&2; exit 1; }
	@[[ -n '$(image-programs)' ]] || { echo 'PLATFORMS has none for the image; add one such as linux/amd64' >&2; exit 1; }
	rm -rf $(stage) $(release-dir)
	for platform in $(PLATFORMS); do \
		programs=./cmd/shardplane; [[ $$platform != linux/* ]] || programs=./cmd/...; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build $(RELEASE_FLAGS) -buildvcs=false -ldflags '$(LDFLAGS)' -o $(stage)/$$platform/ $$programs; \
	done
	cp -r deploy/. $(stage)
	go run ./hack/deploygen -version $(VERSION) -image '$(IMAGE)' $(stage)
	go run -C hack/image . -oci -name '$(IMAGE)' -output ../../$(release-dir)/shardplane_$(VERSION)_image.tar $(image-programs)
	go run -C hack/image . -oci -name '$(PROVIDER_IMAGE)' -output ../../$(release-dir)/cluster-api-provider_$(VERSION)_image.tar $(provider-programs)
	go run ./hack/clusterctlgen -version $(VERSION) -image '$(PROVIDER_IMAGE)' $(release-dir)
	go run ./hack/release -version $(VERSION) -url '$(RELEASE_URL)' -stage $(stage) -output $(release-dir) $(PLATFORMS)
	rm -r $(stage)
