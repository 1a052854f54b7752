ETCD_VERSION := $(shell awk '$$1 == "go.etcd.io/etcd/server/v3" {print $$2}' go.mod)
ETCDCTL := $(TOOLS)/etcdctl-$(ETCD_VERSION)

# In a module of its own, as `go install` refuses etcd's replace directives.
$(ETCDCTL):
	module=$$(mktemp -d); trap 'rm -r "$$module"' EXIT; cd "$$module"; \
		go mod init etcdctl; \
		go get go.etcd.io/etcd/etcdctl/v3@$(ETCD_VERSION); \
		go build -ldflags=-s -o '$@' go.etcd.io/etcd/etcdctl/v3

.PHONY: bench
bench: cli $(ETCDCTL) ## Measure start-up, isolation, healing and moves, each beside a baseline (BENCH_FLAGS=-h for options)
	@go build -ldflags=-s -o '$(TOOLS)/bench' ./test/bench
	@exec '$(TOOLS)/bench' -cli bin/shardplane -etcdctl '$(ETCDCTL)' -spec examples/sharded.yaml $(BENCH_FLAGS)

.PHONY: bench-pods
bench-pods: ## Measure the gap of a move on real pods, in the cluster of `make e2e` (needs root)
	$(MAKE) e2e E2E_FLAGS='-run TestBenchOfMoves -bench-moves 3'
