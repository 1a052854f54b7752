ADDON := examples/auditlog
ADDON_TARBALL := dist/auditlog-image.tar
# IMAGE, with -auditlog after its repository.
ADDON_IMAGE = $(shell sed -E 's|(:[^:/]+)?$$|-auditlog&|' <<<'$(IMAGE)')

.PHONY: addon-image
image: addon-image
addon-image: ## Pack the example add-on into dist/auditlog-image.tar
	go build -ldflags '-s -w' -o bin/examples/ ./$(ADDON)
	GOOS= GOARCH= go run -C hack/image . -name '$(ADDON_IMAGE)' -output '$(CURDIR)/$(ADDON_TARBALL)' '$(CURDIR)/bin/examples/auditlog'

addon-deepcopy = $(CONTROLLER_GEN) object paths=./$(ADDON)/api output:object:stdout
addon-crd = $(CONTROLLER_GEN) crd paths=./$(ADDON)/api output:crd:stdout

# This file is read before the one that names the generator.
.SECONDEXPANSION:
.PHONY: generate-addon check-generated-addon
generate: generate-addon
generate-addon: $$(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object paths=./$(ADDON)/api
	$(addon-crd) >$(ADDON)/deploy/crd.yaml

check-generated: check-generated-addon
check-generated-addon: $$(CONTROLLER_GEN)
	$(addon-deepcopy) | diff -u $(ADDON)/api/zz_generated.deepcopy.go -
	$(addon-crd) | diff -u $(ADDON)/deploy/crd.yaml -
