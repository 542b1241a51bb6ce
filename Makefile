VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/toolgate/toolgate/internal/app/server.version=$(VERSION)"
SDKS = .venv/installed sdk/typescript/dist
GENERATED = proto gateway/restapi/openapi.json

# The property tests' seed. 0 picks a new one.
export RAPID_SEED ?= 1

.PHONY: build test test-agents race lint generate check-generated dist clean

build:
	$(BUILD) -o bin/toolgate ./cmd/toolgate

# With TOOLGATE_TEST_ALL set, a test that lacks a program fails where it would have skipped.
test: test/mcp/node_modules test/providers/node_modules examples/agents/typescript/node_modules bin/grpcurl $(SDKS)
	dev/need curl && dev/need git && dev/need openssl && dev/need ps procps
	[ "$$(uname)" != Linux ] || dev/need strace
	TOOLGATE_TEST_ALL=1 dev/with-postgres dev/with-chromium go test ./...

# GOFLAGS reaches the binary that the tests build, and a race ends it.
race:
	GOFLAGS="$$(go env GOFLAGS) -race" GORACE="halt_on_error=1 atexit_sleep_ms=0" $(MAKE) test

# The real Codex, Gemini CLI and opencode take about 900 MB, so `make test` leaves them out.
test-agents: test/mcp/node_modules test/mcp/agents/node_modules
	cd test/mcp/agents/node_modules/opencode-ai && node postinstall.mjs
	TOOLGATE_TEST_AGENTS=1 dev/with-chromium go test ./test/mcp -run TestRealAgents

# Other flags go in ARGS, as in: make simulate ARGS="-seed 200000 -histories 5000"
.PHONY: simulate simulate-without-rules
simulate:
	dev/with-postgres go test ./test/simulation -count 1 -timeout 0 -histories 100000 -postgres-histories 1000 $(ARGS)

simulate-without-rules:
	dev/simulate-without-rules

%/node_modules: %/package-lock.json
	dev/npm-install $*

.venv/installed: dev/python/requirements.txt sdk/python/pyproject.toml
	dev/python-install

.PHONY: lint-python
lint-python: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --diff .
	.venv/bin/mypy

sdk/typescript/dist: sdk/typescript/node_modules sdk/typescript/tsconfig.json $(wildcard sdk/typescript/src/*)
	rm -rf $@ && npm run prepare --prefix sdk/typescript

.PHONY: lint-typescript
lint-typescript: sdk/typescript/node_modules
	sdk/typescript/node_modules/.bin/biome ci --error-on-warnings
	sdk/typescript/node_modules/.bin/tsc --noEmit -p sdk/typescript

lint: bin/buf bin/golangci-lint lint-python lint-typescript
	go vet ./...
	bin/golangci-lint run ./...
	go vet -C bench/peers ./...
	cd bench/peers && ../../bin/golangci-lint run ./...
	bin/buf lint
	bin/buf format --diff --exit-code

# The OpenAPI plugin imports the generated Go, so it runs second.
generate: bin/buf
	bin/buf generate
	bin/buf generate --template dev/openapi.gen.yaml

check-generated: bin/buf
	@before=$$(mktemp -d) && trap 'rm -rf "$$before"' EXIT && \
	tar -cf - $(GENERATED) | tar -xf - -C "$$before" && $(MAKE) generate && \
	for path in $(GENERATED); do \
		diff -r -q "$$before/$$path" "$$path" || { echo "generated code was out of date: commit what make generate wrote"; exit 1; }; \
	done

dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		name=toolgate_$(VERSION)_$${platform%/*}_$${platform#*/}; \
		echo "dist/$$name.tar.gz"; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -o dist/$$name/toolgate ./cmd/toolgate; \
		cp -R LICENSE README.md docs dist/$$name/; \
		tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	cd dist && { sha256sum *.tar.gz 2>/dev/null || shasum -a 256 *.tar.gz; } > SHA256SUMS

# docs/benchmarks.md has the method. Flags go in ARGS, as in: make bench ARGS="calls --callers 64"
.PHONY: bench bench-slow-disk bench-peers scorecard chaos bench-stored bench-memory bench-slow bench-noisy bench-backlog bin/bench bin/peers

bench: build bin/bench
	dev/with-postgres bin/bench rate $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-slow-disk)

bench-slow-disk: build bin/bench
	dev/with-slow-disk dev/with-postgres bin/bench rate slow-disk $(ARGS)

bench-peers: build bin/bench bin/peers
	dev/with-postgres bin/bench rate $(or $(SUITES),peers peer-replays) $(ARGS)

scorecard: build bin/bench bin/peers
	dev/with-postgres bin/bench scorecard $(ARGS)

.PHONY: scorecard-frameworks bench-functions
scorecard-frameworks: build bin/bench $(SDKS)
	bin/bench frameworks $(ARGS)

bench-functions: build bin/bench $(SDKS)
	dev/with-postgres bin/bench functions $(ARGS)

chaos: build bin/bench
	bin/bench chaos $(ARGS)

bench-stored bench-memory bench-slow bench-noisy: bench-%: build bin/bench
	bin/bench $* $(ARGS)

bench-backlog: build bin/bench
	dev/with-postgres bin/bench backlog $(ARGS)

.PHONY: bench-bridge
bench-bridge: build bin/bench test/mcp/node_modules
	bin/bench bridge $(ARGS)

bin/peers: bench/peers/node_modules
	go build -C bench/peers -o ../../$@ .

bin/bench:
	go build -o $@ ./bench

clean:
	rm -rf bin dist

# These have modules of their own, so that their dependencies stay out of ours. Remove one to rebuild it.
bin/buf:
	go build -C dev/buf -o ../../$@ github.com/bufbuild/buf/cmd/buf

bin/grpcurl:
	go build -C dev/grpcurl -o ../../$@ github.com/fullstorydev/grpcurl/cmd/grpcurl

bin/golangci-lint:
	go build -C dev/lint -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
