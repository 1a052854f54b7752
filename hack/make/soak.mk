.PHONY: soak
soak: ## Inject 200 faults and those in mid-move under a history checker, and have it catch broken builds (flags in SOAK_FLAGS)
	go test -count=1 ./internal/etcd/heal -run Seeded -sequences 20000
	GOGC=400 go test -count=1 -timeout 3h ./test/simulation -sequences 100000 -planted
	go test -v -count=1 -timeout 3h ./test/robustness/local -run 'Soak|Mutants' -soak $(SOAK_FLAGS)
	go test -v -count=1 -tags soak ./test/integration/local -run StoppedMover
