IMAGE_TARBALL := dist/shardplane-image.tar

# GOOS and GOARCH choose what goes into the image, not what the packer runs on.
.PHONY: image
image: build ## Pack the operator, the sidecar and the router into dist/shardplane-image.tar, without Docker
	GOOS= GOARCH= go run -C hack/image . -name '$(IMAGE)' -output '$(CURDIR)/$(IMAGE_TARBALL)' \
		'$(CURDIR)/bin/control-plane-operator' '$(CURDIR)/bin/etcd-defrag' '$(CURDIR)/bin/etcd-router'
