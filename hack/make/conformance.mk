CONFORMANCE_VERSION := $(shell awk '/k8s.io\/kubernetes v/ {print $$NF}' hack/conformance/go.mod)
CONFORMANCE_DIR := $(TOOLS)/conformance-$(CONFORMANCE_VERSION)
CONFORMANCE_SUITE := $(addprefix $(CONFORMANCE_DIR)/,e2e.test ginkgo)
CONFORMANCE_IMAGES := $(CONFORMANCE_DIR)/images/.complete

$(CONFORMANCE_DIR)/e2e.test:
	go test -C hack/conformance -c -vet=off -ldflags=-s -o '$@' k8s.io/kubernetes/test/e2e

$(CONFORMANCE_DIR)/ginkgo:
	go build -C hack/conformance -ldflags=-s -o '$@' github.com/onsi/ginkgo/v2/ginkgo

$(CONFORMANCE_IMAGES): $(wildcard hack/cluster/internal/install/*.go) | cluster-tool
	go build -C hack/conformance -ldflags=-s -o '$(CONFORMANCE_DIR)/' tool
	images=$$(go list -C hack/conformance -m -f '{{.Dir}}' k8s.io/kubernetes)/test/images; \
		install -m 644 "$$images"/agnhost/porter/localhost.* "$$images"/nautilus/html/* '$(CONFORMANCE_DIR)'
	'$(CLUSTER)' worker pack '$(CONFORMANCE_DIR)'
	touch '$@'

.PHONY: conformance
conformance: $(CONFORMANCE_SUITE) ## Run upstream's conformance tests that need no node, on a sharded local plane
	CONFORMANCE_DIR='$(CONFORMANCE_DIR)' go test -v -count=1 -timeout 1h -tags e2e ./test/conformance $(TEST_FLAGS)
