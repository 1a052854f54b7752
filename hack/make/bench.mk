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

.PHONY: bench bench-local bench-fleet
.NOTPARALLEL:
bench: bench-local $(if $(BENCH_FLAGS),,bench-fleet) ## Run the benchmarks that need no cluster; with BENCH_FLAGS, only those of local planes

bench-local: cli $(ETCDCTL) $(ETCDUTL) ## Measure start-up, isolation, healing, defragmentation, moves and backups, each beside a baseline (BENCH_FLAGS=-h for options)
	@go build -ldflags=-s -o '$(TOOLS)/bench' ./test/bench
	@exec '$(TOOLS)/bench' -cli bin/shardplane -etcdctl '$(ETCDCTL)' -etcdutl '$(ETCDUTL)' -spec examples/sharded.yaml $(BENCH_FLAGS)

bench-fleet: build ## Measure one operator with 10, 100 and 1,000 simulated planes (FLEET_FLAGS=-h for options)
	@go build -ldflags=-s -o '$(TOOLS)/bench-fleet' ./test/bench/fleet
	@exec '$(TOOLS)/bench-fleet' $(FLEET_FLAGS)

.PHONY: bench-pods
bench-pods: ## Measure a plane's start, and the gaps of a move and of a defragmentation, on real pods, in the cluster of `make e2e` (needs root)
	$(MAKE) e2e E2E_BARE=true E2E_FLAGS='-run "TestBenchOf|TestDrains|TestCustomKinds" -skip "TestCustomKinds/keeps|TestCustomKinds/starts_an" -bench-starts 3 -bench-moves 3 -defrag-keys 400000'
