# Phony, because Go knows better than make whether the program is stale.
.PHONY: cli
cli: ## Build only bin/shardplane
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/shardplane

.PHONY: demo
demo: cli ## Run a sharded plane on this machine, show where each kind lands, and clean up
	@go build -ldflags=-s -o '$(TOOLS)/demo' ./hack/demo
	@exec '$(TOOLS)/demo' bin/shardplane examples/custom-kinds.yaml
