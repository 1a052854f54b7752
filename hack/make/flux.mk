FLUX_MODULE := github.com/fluxcd/kustomize-controller
FLUX_DIR := $(TOOLS)/flux
FLUX := $(FLUX_DIR)/kustomize-controller

$(FLUX): hack/flux/go.mod
	go build -C hack/flux -ldflags=-s -o '$@' $(FLUX_MODULE)
	install -m 644 "$$(go list -C hack/flux -m -f '{{.Dir}}' $(FLUX_MODULE))"/config/crd/bases/*_kustomizations.yaml '$(FLUX_DIR)/crd.yaml'
	touch '$@'
