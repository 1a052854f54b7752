ETCD_VERSION := $(shell awk '$$1 == "go.etcd.io/etcd/server/v3" {print $$2}' go.mod)
ETCDCTL := $(TOOLS)/etcdctl-$(ETCD_VERSION)
ETCDUTL := $(TOOLS)/etcdutl-$(ETCD_VERSION)

# In a module of its own, as `go install` refuses etcd's replace directives.
$(ETCDCTL) $(ETCDUTL): $(TOOLS)/%-$(ETCD_VERSION):
	module=$$(mktemp -d); trap 'rm -r "$$module"' EXIT; cd "$$module"; \
		go mod init $*; \
		go get go.etcd.io/etcd/$*/v3@$(ETCD_VERSION); \
		go build -ldflags=-s -o '$@' go.etcd.io/etcd/$*/v3

.PHONY: etcdctl
etcdctl: $(ETCDCTL) ## Build etcdctl, and print its path
	@echo '$(ETCDCTL)'

.PHONY: bench
bench: cli $(ETCDCTL) $(ETCDUTL) ## Measure start-up, isolation, healing, moves and backups, each beside a baseline (BENCH_FLAGS=-h for options)
	@go build -ldflags=-s -o '$(TOOLS)/bench' ./test/bench
	@exec '$(TOOLS)/bench' -cli bin/shardplane -etcdctl '$(ETCDCTL)' -etcdutl '$(ETCDUTL)' -spec examples/sharded.yaml $(BENCH_FLAGS)

.PHONY: bench-pods
bench-pods: ## Measure the gap of a move on real pods, in the cluster of `make e2e` (needs root)
	$(MAKE) e2e E2E_FLAGS='-run TestBenchOfMoves -bench-moves 3'
