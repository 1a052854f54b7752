OLDEST_KUBERNETES := v1.33.4
NEWEST_KUBERNETES := $(shell awk '$$1 == "k8s.io/kubernetes" && $$2 ~ /^v/ {print $$2}' hack/kubernetes/go.mod)
NEWEST_PROGRAMS := $(addprefix $(TOOLS)/kubernetes-$(NEWEST_KUBERNETES)/,kube-apiserver kube-controller-manager kube-scheduler)

# What Kubernetes' own build stamps in. Without it, a program calls itself v0.0.0-master.
newest-stamp = gitVersion=$(NEWEST_KUBERNETES) gitMajor=1 gitMinor=$(word 2,$(subst ., ,$(NEWEST_KUBERNETES)))
newest-ldflags = -s -w $(foreach package,k8s.io/component-base/version k8s.io/client-go/pkg/version,$(addprefix -X $(package).,$(newest-stamp)))

$(NEWEST_PROGRAMS):
	go build -C hack/kubernetes -ldflags '$(newest-ldflags)' -o '$@' k8s.io/kubernetes/cmd/$(@F)

ROUTING_TESTS := TestEveryRoutableKindLandsInItsShard TestRoutesThatDoNothing TestQuickCustomKindsLandInTheirShards
ISOLATION_TESTS := TestAStormOnALostEventsShardHurtsNoOtherKind TestProbesExcludeExactlyTheShardsChecks \
	TestWatchersConvergeWhenAMemoryShardComesBackEmpty TestACustomKindsShardHurtsNoOtherKind
MOVE_TESTS := TestWhatAMoveCarries TestAMoveIsPlannedCheckedAndThrottled TestAMoveWhoseShardsGetIntoTrouble
VERSION_TESTS ?= $(ROUTING_TESTS) $(ISOLATION_TESTS) $(MOVE_TESTS)

# test-version runs them on Kubernetes $(1). Each asks its apiserver for its version.
# go test passes over a name that no test has, so the log must show every one.
test-version = log=$$(mktemp); trap 'rm "$$log"' EXIT; \
	TEST_KUBERNETES_VERSION=$(1) go test -v -count=1 -p 1 -timeout 30m -run "^($$(tr ' ' '|' <<<'$(strip $(VERSION_TESTS))'))$$" \
		./test/integration/api ./test/integration/local | tee "$$log"; \
	for test in $(VERSION_TESTS); do \
		grep -q "^--- PASS: $$test " "$$log" || { echo "$$test did not run on $(1); correct its name in hack/make/versions.mk" >&2; exit 1; }; \
	done

.PHONY: test-versions test-oldest test-newest
test-versions: test-oldest test-newest ## Run the routing, isolation and move tests on the oldest and the newest Kubernetes

test-oldest:
	$(call test-version,$(OLDEST_KUBERNETES))

test-newest: $(NEWEST_PROGRAMS)
	export KUBEBUILDER_ASSETS='$(<D)'; $(call test-version,$(NEWEST_KUBERNETES))
