version: "2"

run:
  build-tags: [e2e, failpoints]

linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - errorlint
  - gocritic
  - misspell
  - nilerr
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  settings:
    # Imports point one way: cmd -> control-plane-operator, etcd-defrag, cluster-api-provider -> internal -> support -> api.
    depguard:
      rules:
        api:
          files: ["${base-path}/api/**"]
          list-mode: lax
          allow: [github.com/shardplane/shardplane/api]
          deny:
          - {pkg: github.com/shardplane/shardplane, desc: api imports nothing else of the project}
        support:
          files: ["${base-path}/support/**", "!$test"]
          list-mode: lax
          allow: [github.com/shardplane/shardplane/api, github.com/shardplane/shardplane/support]
          deny:
          - {pkg: github.com/shardplane/shardplane, desc: support imports only api and itself}
        component:
          files: ["${base-path}/support/component/**", "${base-path}/support/stateful/**"]
          deny:
          - {pkg: github.com/shardplane/shardplane/api, desc: the framework knows no HostedControlPlane}
          - {pkg: github.com/shardplane/shardplane/support/shard, desc: the framework knows no etcd}
          - {pkg: go.etcd.io, desc: the framework knows no etcd}
        internal:
          files: ["${base-path}/internal/**"]
          deny:
          - {pkg: github.com/shardplane/shardplane/control-plane-operator, desc: internal lies below the programs}
          - {pkg: github.com/shardplane/shardplane/etcd-defrag, desc: internal lies below the programs}
        # Within internal, the rules of a plane know neither where it runs nor who asks.
        cores:
          files:
          - ${base-path}/internal/{apiserver,backup,credentials,etcd,move,plane,reconcile,router}/**
          deny:
          - {pkg: github.com/shardplane/shardplane/internal/kube/, desc: pods and processes share this code}
          - {pkg: github.com/shardplane/shardplane/internal/local, desc: pods and processes share this code}
          - {pkg: github.com/shardplane/shardplane/internal/cli, desc: the operator runs this code too}
        # Package reconcile calls the rules, and never the other way round.
        rules:
          files:
          - ${base-path}/internal/{apiserver,backup,credentials,etcd,move,plane,router}/**
          deny:
          - {pkg: github.com/shardplane/shardplane/internal/reconcile, desc: it lies above the rules that it calls}
        pods:
          files: ["${base-path}/{control-plane-operator,etcd-defrag,internal/kube}/**"]
          deny:
          - {pkg: github.com/shardplane/shardplane/internal/local, desc: that runs planes as processes}
          - {pkg: github.com/shardplane/shardplane/internal/cli, desc: that is the command's}
        product:
          files: ["!$test", "!${base-path}/{test,internal/testutil}/**"]
          deny:
          - {pkg: github.com/shardplane/shardplane/internal/testutil, desc: only tests use it}
        sidecar:
          files: ["${base-path}/etcd-defrag/**"]
          deny:
          - {pkg: github.com/shardplane/shardplane/control-plane-operator, desc: the programs share code through internal}
        operator:
          files: ["${base-path}/control-plane-operator/**"]
          deny:
          - {pkg: github.com/shardplane/shardplane/etcd-defrag, desc: the programs share code through internal}
        cluster-api:
          files: ["!$test", "!${base-path}/{cluster-api-provider,cmd/cluster-api-provider,api/clusterapi,hack/clusterctlgen}/**"]
          deny:
          - {pkg: sigs.k8s.io/cluster-api, desc: only the provider depends on Cluster API}
          - {pkg: github.com/shardplane/shardplane/api/clusterapi, desc: only the provider depends on Cluster API}
          - {pkg: github.com/shardplane/shardplane/cluster-api-provider, desc: only the provider depends on Cluster API}
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
      - name: dot-imports
        arguments: [{allowed-packages: [github.com/onsi/gomega]}]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/shardplane/shardplane]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
