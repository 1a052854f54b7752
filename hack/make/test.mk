GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)
GOVULNCHECK_VERSION := v1.10.0
MODULES := . hack/cluster hack/gitops hack/image

# Packages that take long, or need more than the Kubernetes programs. Every other is in the quick tier.
LONG_PACKAGES := ./test/integration/... ./test/robustness/local ./support/stateful \
	./hack/deploygen ./internal/backup/objstore ./internal/testutil/testenv
# These tests of long packages are in the quick tier too.
QUICK_PACKAGES := ./test/integration/local ./test/integration/docs
QUICK_TESTS := ^TestQuick
# Upstream's suite waits only 150 ms for some events, so it gets the machine to itself.
ALONE_TESTS := ^TestUpstreamsStorageSuite
# More packages than processors, because many of their tests wait.
QUICK_JOBS ?= $(shell echo $$((2 + $$(getconf _NPROCESSORS_ONLN))))

# The tests fetch the Kubernetes programs that they need, and build etcd in.
.PHONY: test test-long test-all
test: ## Run the quick tests, with a real sharded plane (needs only Go, make and the Kubernetes programs)
	long=$$(go list $(LONG_PACKAGES)); quick=$$(go list ./... | grep -vxF "$$long"); \
		go test -p $(QUICK_JOBS) $(TEST_FLAGS) $$quick
	go test -run '$(QUICK_TESTS)' $(TEST_FLAGS) $(QUICK_PACKAGES)

test-long: $(ETCDCTL) ## Run the other tests that need no cluster (fetches weed, helm and promtool)
	go test -timeout 75m -skip '$(QUICK_TESTS)|$(ALONE_TESTS)' $(TEST_FLAGS) $(LONG_PACKAGES)
	go test -run '$(ALONE_TESTS)' $(TEST_FLAGS) ./test/integration/router
	go test -C hack/gitops $(TEST_FLAGS) ./...
	go test -C hack/image $(TEST_FLAGS) ./...

test-all: test test-long ## Run every test that needs no cluster

$(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv $(TOOLS)/golangci-lint $@

.PHONY: vulncheck
vulncheck: ## Look for known vulnerabilities in what the programs call (reads vuln.go.dev)
	go run golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION) $(VULNCHECK_FLAGS) ./...

.PHONY: lint
lint: $(GOLANGCI_LINT) check-generated ## Lint and vet all code, and check that generated files are current
	for module in $(MODULES); do \
		(cd $$module && go mod tidy -diff && go vet -tags e2e ./... && $(GOLANGCI_LINT) run --config $(CURDIR)/.golangci.yml); \
	done
