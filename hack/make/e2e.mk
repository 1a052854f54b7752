CLUSTER := $(TOOLS)/cluster
E2E_TEST = env E2E_IMAGE='$(IMAGE)' CONFORMANCE_DIR='$(CONFORMANCE_DIR)' FLUX_DIR='$(FLUX_DIR)' \
	CLUSTER_API_DIR='$(CLUSTER_API_DIR)' PROVIDER_DIR='$(abspath $(PROVIDER_DIR))' \
	go test -v -count=1 -timeout 4h -tags e2e $(E2E_SHORT) ./test/e2e $(E2E_FLAGS)

# Phony, because Go knows better than make whether the program is stale.
.PHONY: cluster-tool
cluster-tool:
	go build -C hack/cluster -ldflags=-s -o '$(CLUSTER)' .

# With these, TestRobustness can shorten the operator's timers.
e2e cluster-up: BUILD_TAGS := failpoints

.PHONY: e2e
e2e: ## Run the end-to-end tests on the cluster of E2E_KUBECONFIG, else on a new one (needs root)
ifdef E2E_KUBECONFIG
e2e: build
	E2E_KUBECONFIG='$(abspath $(E2E_KUBECONFIG))' $(E2E_TEST)
else
# Nodes have no network, so the modules that the tests import and the programs that they start are fetched first.
# E2E_BARE leaves out those programs and the worker, which take long to build.
e2e: image cluster-tool
	go list -deps -test -tags e2e ./test/e2e/... >/dev/null
	$(if $(E2E_BARE),,$(MAKE) e2e-tools BUILD_TAGS='$(BUILD_TAGS)')
	exec '$(CLUSTER)' run $(if $(E2E_BARE),,--worker) $(CLUSTER_FLAGS) $(addprefix --load ,$(IMAGE_TARBALL) $(ADDON_TARBALL) $(if $(E2E_BARE),,$(PROVIDER_TARBALL))) $(E2E_TEST)
endif

# What the tests run beside the cluster. The file that names Flux is read after this one.
.SECONDEXPANSION:
.PHONY: e2e-tools
e2e-tools: $(CONFORMANCE_SUITE) $(CONFORMANCE_IMAGES) $$(FLUX) $(CLUSTER_API) provider
	go run ./test/e2e/internal/fetch

.PHONY: e2e-quick
e2e-quick: E2E_SHORT := -short -run TestExamplePlane
e2e-quick: E2E_BARE := true
e2e-quick: e2e ## Like e2e, with only the example plane's quick steps

.PHONY: cluster-up
cluster-up: image cluster-tool ## Start the test cluster, with the images loaded (needs root)
	$(MAKE) e2e-tools BUILD_TAGS='$(BUILD_TAGS)'
	'$(CLUSTER)' up --worker $(CLUSTER_FLAGS)
	'$(CLUSTER)' load $(IMAGE_TARBALL) $(ADDON_TARBALL) $(PROVIDER_TARBALL)

.PHONY: cluster-down
cluster-down: cluster-tool ## Remove the test cluster
	'$(CLUSTER)' down
