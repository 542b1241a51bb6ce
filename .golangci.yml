version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocyclo
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocognit: {min-complexity: 24}
    gocyclo: {min-complexity: 20}
    misspell:
      ignore-rules: [cancelled]
    errcheck:
      exclude-functions: [crypto/rand.Read]
    depguard:
      rules:
        leaves:
          files: ["${base-path}/errors/internal/**", "${base-path}/ledger/*.go", "!$test"]
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: it imports nothing of ours}
        transcript:
          files: ["${base-path}/transcript/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/toolgate/toolgate/internal/clip, github.com/toolgate/toolgate/internal/jsontree]
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: it imports the JSON tree and clip alone}
        internal-leaves:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/app/**"
            - "!${base-path}/internal/e2e/**"
            - "!${base-path}/internal/pgtest/**"
            - "!$test"
          list-mode: lax
          allow: [github.com/toolgate/toolgate/internal/files, github.com/toolgate/toolgate/internal/panics]
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: outside internal/app it imports files and panics alone}
        redact:
          files: ["${base-path}/errors/*.go", "${base-path}/errors/redact/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/toolgate/toolgate/errors/internal, github.com/toolgate/toolgate/errors/redact]
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: "errors imports redact alone, which imports nothing of ours"}
        over-errors:
          files: ["${base-path}/errors/classify/*.go", "${base-path}/runs/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/toolgate/toolgate/errors]
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: it imports errors alone}
        schema:
          files: ["${base-path}/tools/schema/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/toolgate/toolgate/errors
            - github.com/toolgate/toolgate/internal/clip
            - github.com/toolgate/toolgate/internal/jsontree
            - github.com/toolgate/toolgate/internal/spelling
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: it imports errors and leaves alone}
        providers:
          files: ["${base-path}/tools/providers/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/toolgate/toolgate/internal/jsontree, github.com/toolgate/toolgate/tools/schema]
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: it imports tools/schema and the JSON tree alone}
        tools:
          files: ["${base-path}/tools/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/toolgate/toolgate/errors
            - github.com/toolgate/toolgate/internal/clip
            - github.com/toolgate/toolgate/internal/jsontree
            - github.com/toolgate/toolgate/internal/spelling
            - github.com/toolgate/toolgate/tools/providers
            - github.com/toolgate/toolgate/tools/schema
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: tools knows no executor}
        executors:
          files: ["${base-path}/tools/*/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/toolgate/toolgate/errors
            - github.com/toolgate/toolgate/internal/clip
            - github.com/toolgate/toolgate/internal/files
            - github.com/toolgate/toolgate/internal/jsontree
            - github.com/toolgate/toolgate/internal/mcpwire
            - github.com/toolgate/toolgate/internal/panics
            - github.com/toolgate/toolgate/internal/sleep
            - github.com/toolgate/toolgate/internal/spelling
            - github.com/toolgate/toolgate/tools
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: an executor imports tools and errors alone}
        idempotency:
          files: ["${base-path}/idempotency/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/toolgate/toolgate/errors
            - github.com/toolgate/toolgate/ledger
            - github.com/toolgate/toolgate/runs
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: "it imports errors, ledger and runs alone"}
        stores:
          files: ["${base-path}/idempotency/*/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/toolgate/toolgate/errors
            - github.com/toolgate/toolgate/ledger
            - github.com/toolgate/toolgate/runs
            - github.com/toolgate/toolgate/idempotency
            - github.com/toolgate/toolgate/internal/panics
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: a store imports idempotency and below}
        core:
          files:
            - "${base-path}/gateway/*.go"
            - "${base-path}/gateway/{admin,auth,internal,settings,turns}/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/toolgate/toolgate/gateway/auth
            - github.com/toolgate/toolgate/gateway/internal
            - github.com/toolgate/toolgate/gateway/settings
            - github.com/toolgate/toolgate/tools/providers
            - github.com/toolgate/toolgate/tools/schema
          deny:
            - {pkg: github.com/toolgate/toolgate/tools/, desc: the core knows no executor}
            - {pkg: github.com/toolgate/toolgate/idempotency/, desc: the core knows no store}
            - {pkg: github.com/toolgate/toolgate/gateway/, desc: "the core knows no transport, and the engine neither admin nor turns"}
            - {pkg: github.com/toolgate/toolgate/proto, desc: the core knows no transport}
            - {pkg: github.com/toolgate/toolgate/internal/app, desc: wiring imports the core}
        transports:
          files: ["${base-path}/gateway/{console,grpcapi,mcpapi,restapi}/**", "!$test"]
          list-mode: lax
          allow: [github.com/toolgate/toolgate/tools/providers]
          deny:
            - {pkg: github.com/toolgate/toolgate/gateway/internal, desc: a transport only translates}
            - {pkg: github.com/toolgate/toolgate/tools/, desc: a transport only translates}
            - {pkg: github.com/toolgate/toolgate/idempotency/, desc: a transport only translates}
            - {pkg: github.com/toolgate/toolgate/internal/app, desc: wiring imports the transports}
        client:
          files: ["${base-path}/client/**", "!$test"]
          list-mode: lax
          allow: [github.com/toolgate/toolgate/proto]
          deny:
            - {pkg: github.com/toolgate/toolgate, desc: the client imports proto alone}
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - {linters: [gocognit, gocyclo], path: '_test\.go$|/storetest/'}
      # The newest revision of MCP deprecates these, but clients and servers still use them.
      - {linters: [staticcheck], text: "the (logging|roots|sampling) feature is deprecated"}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/toolgate/toolgate]
