.PHONY: soak
soak: ## Inject 200 faults and those in mid-move under a history checker, and have it catch broken builds (flags in SOAK_FLAGS)
	go test -count=1 ./internal/etcd/heal -run Seeded -sequences 20000
	go test -v -count=1 -timeout 3h ./test/robustness/local -run 'Soak|Mutants' -soak $(SOAK_FLAGS)
	go test -v -count=1 -tags soak ./test/integration/local -run StoppedMover
