.PHONY: bench
bench: cli ## Measure start-up, isolation and healing, each beside a baseline (BENCH_FLAGS=-h for options)
	@go build -ldflags=-s -o '$(TOOLS)/bench' ./test/bench
	@exec '$(TOOLS)/bench' -cli bin/shardplane -spec examples/sharded.yaml $(BENCH_FLAGS)
