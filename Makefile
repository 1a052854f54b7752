# Each file in hack/make adds the targets of one topic.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

# Static programs run in any image, and one setting lets every target share the build cache.
export CGO_ENABLED := 0

MODULE := github.com/shardplane/shardplane
VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo dev)
IMAGE ?= ghcr.io/shardplane/shardplane:$(VERSION)
LDFLAGS = -s -w -X $(MODULE)/internal/version.version=$(VERSION) -X $(MODULE)/internal/version.image=$(IMAGE)
TOOLS := $(CURDIR)/bin/tools

.PHONY: help
help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F':.*## ' '{printf "  %-16s %s\n", $$1, $$2}'

.PHONY: build
build: ## Build the CLI, the operator, the sidecar, the router and the Cluster API provider into bin/
	go build -tags '$(BUILD_TAGS)' -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

.PHONY: clean
clean: ## Remove what the other targets built
	rm -rf bin dist

include $(wildcard hack/make/*.mk)
