KIND := go run sigs.k8s.io/kind@v0.33.0
KIND_KUBECONFIG := dist/kind.kubeconfig
# These need nothing of hack/cluster.
KIND_TESTS := TestExamplePlane|TestUnmanagedPlane|TestLoadBalancer

.PHONY: e2e-kind
e2e-kind: image ## Run a part of the end-to-end tests on kind, with upstream's own images (needs Docker)
	$(KIND) create cluster --config hack/kind.yaml --kubeconfig $(KIND_KUBECONFIG) --wait 5m
	trap '$(KIND) delete cluster --name shardplane --kubeconfig $(KIND_KUBECONFIG)' EXIT; \
		$(KIND) load image-archive --name shardplane $(IMAGE_TARBALL); \
		E2E_KUBECONFIG='$(abspath $(KIND_KUBECONFIG))' $(E2E_TEST) -run '^($(KIND_TESTS))$$'
