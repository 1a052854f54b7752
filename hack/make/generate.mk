CONTROLLER_GEN_VERSION := v0.23.0
CONTROLLER_GEN ?= $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)
API_PACKAGES := api/v1alpha1 api/clusterapi/v1alpha1

# The version in the file's name makes a new version a missing file.
$(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION):
	GOBIN=$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
	mv $(TOOLS)/controller-gen $@

# generate-into writes the generated files below the directory $(1).
generate-into = \
	for package in $(API_PACKAGES); do $(CONTROLLER_GEN) object paths=./$$package output:object:dir=$(1)/$$package; done; \
	$(CONTROLLER_GEN) crd $(addprefix paths=./,$(API_PACKAGES)) output:crd:stdout | go run ./hack/crdgen $(1)

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Regenerate deepcopy functions, the CRDs, the API reference, the plain manifests and the chart
	$(call generate-into,.)
	go run ./hack/deploygen deploy

.PHONY: check-generated
check-generated: $(CONTROLLER_GEN) ## Fail if a generated file is stale
	@fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	$(call generate-into,$$fresh); \
	for file in $$(cd $$fresh && find . -type f); do \
		diff -u $$file $$fresh/$$file || { echo "$$file is stale; run make generate" >&2; exit 1; }; \
	done; \
	cp -r deploy $$fresh/deploy; \
	go run ./hack/deploygen $$fresh/deploy; \
	diff -ru deploy $$fresh/deploy || { echo "deploy is stale; run make generate" >&2; exit 1; }
