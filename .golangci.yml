version: "2"

run:
  tests: true
  relative-path-mode: gomod

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/flotillamq/flotilla]

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, godox, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling] # Close, Flush and printing may go unchecked
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: file-length-limit
          arguments: [{max: 600}]
        # Parameter names document a method that only satisfies an interface.
        - name: unused-parameter
          disabled: true
    depguard:
      # Imports point one way:
      #
      #   cmd > internal/node > api/* > api > meta, replica, internal/bus
      #       > placement, store, internal/mesh > proto
      #
      # Each rule lists all that one layer may import from this module. Tests are
      # exempt, so that they can put real layers together.
      rules:
        proto:
          list-mode: lax
          files: ["${base-path}/proto/**", "!$test"]
          deny: &the-rest
            - pkg: github.com/flotillamq/flotilla/
              desc: imports point one way; the order is in .golangci.yml
          allow:
            - github.com/flotillamq/flotilla/proto
        client:
          list-mode: lax
          files: ["${base-path}/client/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/client
            - github.com/flotillamq/flotilla/proto
        support:
          list-mode: lax
          files: ["${base-path}/internal/auth/**", "${base-path}/internal/config/**", "${base-path}/internal/telemetry/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/auth
            - github.com/flotillamq/flotilla/internal/config
            - github.com/flotillamq/flotilla/internal/telemetry
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        leaves:
          list-mode: lax
          files: ["${base-path}/internal/beat/**", "${base-path}/internal/httpguard/**", "${base-path}/internal/tcpguard/**", "${base-path}/internal/wake/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        placement:
          list-mode: lax
          files: ["${base-path}/placement/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/placement
            - github.com/flotillamq/flotilla/proto
        store:
          list-mode: lax
          files: ["${base-path}/store/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/proto
            - github.com/flotillamq/flotilla/store
        machine:
          list-mode: lax
          files: ["${base-path}/internal/datadir/**", "${base-path}/internal/gauge/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/beat
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
            - github.com/flotillamq/flotilla/store/seal
            - github.com/flotillamq/flotilla/store/vfs
        mesh:
          list-mode: lax
          files: ["${base-path}/internal/mesh/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/beat
            - github.com/flotillamq/flotilla/internal/mesh
            - github.com/flotillamq/flotilla/internal/telemetry
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        bus:
          list-mode: lax
          files: ["${base-path}/internal/bus/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/bus
            - github.com/flotillamq/flotilla/internal/mesh
            - github.com/flotillamq/flotilla/internal/telemetry
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        meta:
          list-mode: lax
          files: ["${base-path}/meta/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/beat
            - github.com/flotillamq/flotilla/internal/mesh
            - github.com/flotillamq/flotilla/internal/telemetry
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/meta
            - github.com/flotillamq/flotilla/placement
            - github.com/flotillamq/flotilla/proto
            - github.com/flotillamq/flotilla/store
        replica:
          list-mode: lax
          files: ["${base-path}/replica/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/beat
            - github.com/flotillamq/flotilla/internal/mesh
            - github.com/flotillamq/flotilla/internal/telemetry
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/placement
            - github.com/flotillamq/flotilla/proto
            - github.com/flotillamq/flotilla/replica
            - github.com/flotillamq/flotilla/store
        gateway:
          list-mode: lax
          files: ["${base-path}/api/*.go", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/api/autopilot
            - github.com/flotillamq/flotilla/api/doctor
            - github.com/flotillamq/flotilla/api/ledger
            - github.com/flotillamq/flotilla/api/relay
            - github.com/flotillamq/flotilla/api/rules
            - github.com/flotillamq/flotilla/api/topology
            - github.com/flotillamq/flotilla/api/tracing
            - github.com/flotillamq/flotilla/api/traffic
            - github.com/flotillamq/flotilla/internal/auth
            - github.com/flotillamq/flotilla/internal/bus
            - github.com/flotillamq/flotilla/internal/mesh
            - github.com/flotillamq/flotilla/internal/telemetry
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/meta
            - github.com/flotillamq/flotilla/placement
            - github.com/flotillamq/flotilla/proto
            - github.com/flotillamq/flotilla/replica
            - github.com/flotillamq/flotilla/store
        gateway-parts:
          list-mode: lax
          files: ["${base-path}/api/relay/**", "${base-path}/api/tracing/**", "${base-path}/api/traffic/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        # The gateway's decisions are pure: they see nothing that does I/O.
        decisions:
          list-mode: lax
          files: ["${base-path}/api/autopilot/**", "${base-path}/api/doctor/**", "${base-path}/api/ledger/**", "${base-path}/api/rules/**", "${base-path}/api/topology/**", "${base-path}/api/traffic/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/api/topology
            - github.com/flotillamq/flotilla/placement
            - github.com/flotillamq/flotilla/proto
        # A front door only translates: it sees neither the engine nor another door.
        admin-door:
          list-mode: lax
          files: ["${base-path}/api/admin/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/api$
            - github.com/flotillamq/flotilla/api/rules
            - github.com/flotillamq/flotilla/api/admin
            - github.com/flotillamq/flotilla/internal/httpguard
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        metrics-door:
          list-mode: lax
          files: ["${base-path}/api/metrics/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/api/metrics
            - github.com/flotillamq/flotilla/api/rules
            - github.com/flotillamq/flotilla/api/traffic
            - github.com/flotillamq/flotilla/proto
        nats-door:
          list-mode: lax
          files: ["${base-path}/api/nats/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/api$
            - github.com/flotillamq/flotilla/api/rules
            - github.com/flotillamq/flotilla/api/nats
            - github.com/flotillamq/flotilla/internal/httpguard
            - github.com/flotillamq/flotilla/internal/tcpguard
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        queue-door:
          list-mode: lax
          files: ["${base-path}/api/queue/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/api$
            - github.com/flotillamq/flotilla/api/rules
            - github.com/flotillamq/flotilla/api/metrics/names
            - github.com/flotillamq/flotilla/api/queue
            - github.com/flotillamq/flotilla/internal/httpguard
            - github.com/flotillamq/flotilla/internal/tcpguard
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        sqs-door:
          list-mode: lax
          files: ["${base-path}/api/sqs/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/api$
            - github.com/flotillamq/flotilla/api/rules
            - github.com/flotillamq/flotilla/api/sqs
            - github.com/flotillamq/flotilla/internal/httpguard
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
        # The console is files. What it shows comes through the public API.
        console:
          list-mode: lax
          files: ["${base-path}/api/admin/console/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/httpguard
            - github.com/flotillamq/flotilla/proto
        # The commands, other than serve, reach a cluster as any client does.
        tools:
          list-mode: lax
          files: ["${base-path}/internal/cli/**", "${base-path}/internal/devcluster/**", "${base-path}/internal/load/**", "${base-path}/internal/natsimport/**", "${base-path}/internal/setup/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/api/nats/jetstream$ # the JSON of JetStream, which an import reads
            - github.com/flotillamq/flotilla/client
            - github.com/flotillamq/flotilla/internal/cli
            - github.com/flotillamq/flotilla/internal/config
            - github.com/flotillamq/flotilla/internal/datadir
            - github.com/flotillamq/flotilla/internal/load
            - github.com/flotillamq/flotilla/internal/natsimport
            - github.com/flotillamq/flotilla/internal/wake
            - github.com/flotillamq/flotilla/proto
            - github.com/flotillamq/flotilla/store/seal
        release:
          list-mode: lax
          files: ["${base-path}/internal/release/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/release
        node:
          list-mode: lax
          files: ["${base-path}/internal/node/**", "!$test"]
          deny:
            - {pkg: github.com/flotillamq/flotilla/client, desc: a node is no client of its cluster}
            - {pkg: github.com/flotillamq/flotilla/internal/cli, desc: a node is no client of its cluster}
        command:
          list-mode: lax
          files: ["${base-path}/cmd/**", "!$test"]
          deny: *the-rest
          allow:
            - github.com/flotillamq/flotilla/internal/auth
            - github.com/flotillamq/flotilla/internal/cli
            - github.com/flotillamq/flotilla/internal/config
            - github.com/flotillamq/flotilla/internal/devcluster
            - github.com/flotillamq/flotilla/internal/node
            - github.com/flotillamq/flotilla/internal/release$
            - github.com/flotillamq/flotilla/internal/setup
            - github.com/flotillamq/flotilla/internal/telemetry
            - github.com/flotillamq/flotilla/proto
            - github.com/flotillamq/flotilla/store/seal
        unplaced:
          list-mode: lax
          files:
            - "!${base-path}/api/*.go"
            - "!${base-path}/api/{admin,autopilot,doctor,ledger,metrics,nats,queue,relay,rules,sqs,topology,tracing,traffic}/**"
            - "!${base-path}/{client,cmd,meta,placement,proto,replica,store,tests}/**"
            - "!${base-path}/internal/{auth,beat,bus,cli,config,datadir,devcluster,gauge,httpguard,load,mesh,natsimport,node,release,setup,tcpguard,telemetry,wake}/**"
            - "!$test"
          deny:
            - pkg: github.com/flotillamq/flotilla/
              desc: a new package needs its place in the order, in .golangci.yml
        product:
          list-mode: lax
          files: ["!${base-path}/tests/**", "!$test"]
          deny:
            - pkg: github.com/flotillamq/flotilla/cmd
              desc: nothing imports the command
            - pkg: github.com/flotillamq/flotilla/tests
              desc: test support stays out of the binary
            - {pkg: github.com/flotillamq/flotilla/api/topology/topologytest, desc: it is for tests}
            - {pkg: github.com/flotillamq/flotilla/internal/mesh/meshtest, desc: it is for tests}
            - {pkg: github.com/flotillamq/flotilla/internal/telemetry/logtest, desc: it is for tests}
            - {pkg: github.com/flotillamq/flotilla/proto/packtest, desc: it is for tests}
            - {pkg: github.com/flotillamq/flotilla/store/vfs/faultfs, desc: it is for tests}
            - pkg: github.com/nats-io/nats-server
              desc: only the parser of its configuration file may be linked
          allow:
            - github.com/nats-io/nats-server/v2/conf$
