.PHONY: soak
soak: model ## Inject 200 faults and those in mid-move under a history checker, and have it catch broken builds (flags in SOAK_FLAGS)
	go test -count=1 ./internal/etcd/heal -run Seeded -sequences 20000
	GOGC=400 go test -count=1 -timeout 3h ./test/simulation -sequences 100000 -planted
	go test -v -count=1 -timeout 3h ./test/robustness/local -run 'Soak|Mutants' -soak $(SOAK_FLAGS)

# spin's exit status does not tell of a breach. It runs in a folder of its own, as it leaves files.
.PHONY: model
model: ## Check the protocol of a move exhaustively, and find two planted faults (needs spin and a C compiler)
	work=$$(mktemp -d); trap 'rm -r "$$work"' EXIT; cp test/model/move.pml "$$work"; cd "$$work"; \
	check() { spin $$1 -a move.pml && cc -O2 -DSAFETY -DCOLLAPSE -o pan pan.c && ./pan -E -m100000 >result; grep -E 'errors|stored|violated' result; }; \
	check ''; grep -q 'errors: 0' result; if grep -E 'too small|not completed' result; then exit 1; fi; \
	for fault in NO_GUARD NO_TRAIL NO_TOUCH; do check -D$$fault; grep -q 'assertion violated' result; done
