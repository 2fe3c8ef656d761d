# Only Go and make are needed, and Node.js for the TypeScript SDK and the tests with JavaScript clients. `make help` lists the targets.

GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
NATS_CLI      := github.com/nats-io/natscli/nats@v0.5.0
NATS_SERVER   := github.com/nats-io/nats-server/v2@v2.15.3

# Their lock files pin nats.js, the SQS clients, TypeScript and ESLint.
NATS_JS  := tests/differential/natsjs
SQS_JS   := tests/sqs/js
NODE_SDK := client/node
CONSOLE  := api/admin/console

PKG  ?= ./...
ARGS ?=

PREFIX ?= /usr/local
# Not every shell expands the tilde of PREFIX=~/.local.
BIN_DIR = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))/bin

# Builds, tools, tests and archives all compile like this, so each finds the others' work in Go's cache.
go-static = CGO_ENABLED=0 go $(1) -trimpath

# The race detector needs cgo, and so a C compiler. CI never goes without it.
# RACE=1 leaves it out of the bulkiest tests, as tests/run.sh explains, and RACE=all out of none.
HAVE_CC = $(shell command -v $(firstword $(shell go env CC)))
RACE   ?= $(if $(CI)$(HAVE_CC),1,0)

NO_RACE_WARNING = printf '\n*** WARNING: the race detector is OFF. It needs a C compiler, and RACE unset or 1. ***\n\n' >&2

# $(call go-install,NAME,PACKAGE@VERSION) asks the binary itself for its version,
# so a new pin replaces an old tool.
go-install = go version -m .tools/$(1) 2>/dev/null | awk '$$1 == "mod" { print $$3 }' | grep -qxF '$(lastword $(subst @, ,$(2)))' || \
	{ echo 'Installing $(2) into .tools'; GOBIN='$(CURDIR)/.tools' $(call go-static,install) $(2); }

# $(call npm-install,DIRECTORY,WHAT NEEDS IT) keeps a copy of the lock file to show what is
# installed, so a new pin replaces an old one.
npm-install = cd $(1) && if ! command -v npm >/dev/null; then \
		printf '\n*** WARNING: %s will be SKIPPED. They need Node.js and npm. ***\n\n' '$(2)' >&2; \
	elif ! cmp -s package-lock.json node_modules/.installed; then \
		echo 'Installing the npm packages of $(1)'; \
		npm ci --ignore-scripts --no-audit --no-fund && cp package-lock.json node_modules/.installed; \
	fi

# $(call flag,NAME,VALUE) is nothing without a value.
flag = $(if $(2),-$(1) $(2))

.PHONY: build install dist run test lint docs bench scale chaos soak fuzz tools clean help tool-lint tool-nats tool-nats-server tool-nats-js tool-sqs-js tool-node-sdk tool-console

build: ## Build bin/flotilla
	$(call go-static,build) -o bin/flotilla ./cmd/flotilla

install: build ## Put flotilla into the bin of PREFIX=/usr/local
	mkdir -p '$(BIN_DIR)'
	install -m 755 bin/flotilla '$(BIN_DIR)/flotilla'

dist: ## Write the release archives and SHA256SUMS to dist; narrow them with PLATFORMS='linux/amd64 darwin/arm64'
	GOOS= GOARCH= $(call go-static,run) ./internal/release/dist $(PLATFORMS)

run: build ## Start three nodes on loopback; ARGS go to flotilla dev
	@bin/flotilla dev $(ARGS)

go-test = RACE='$(RACE)' PKG='$(PKG)' tests/run.sh $(ARGS)

test: tool-nats tool-nats-server tool-nats-js tool-sqs-js tool-node-sdk ## Run the tests; narrow them with PKG=./store/... ARGS='-run Name'
ifeq ($(RACE),0)
	@$(NO_RACE_WARNING)
	@$(go-test)
	@$(NO_RACE_WARNING)
else
	@$(go-test)
endif

lint: tool-lint tool-node-sdk tool-console ## Run golangci-lint, with the import rules, go vet, tsc and ESLint
	.tools/golangci-lint run --allow-parallel-runners $(PKG)
	go vet $(PKG)
	@if command -v npm >/dev/null; then cd $(NODE_SDK) && npm run lint; fi
	@if command -v npm >/dev/null; then cd $(CONSOLE) && npm run lint; fi

docs: ## Rewrite the parts of docs/ that are generated from the code
	FLOTILLA_TEST_WRITE_DOCS=1 $(call go-static,test) -vet=off -count=1 -run '^TestReference' \
		$$(grep -rl --exclude-dir=node_modules --include='*_test.go' '^func TestReference' . | xargs -n1 dirname | sort -u)

bench: tool-nats tool-nats-server ## Measure Flotilla beside nats-server; ARGS='-scenarios speed' only compares, and ARGS=-h lists the flags
	go run -trimpath ./tests/bench $(ARGS)

scale: ## Measure usual sizes beside ten times them; ARGS='streams nodes' chooses scenarios
	go run -trimpath ./tests/scale $(ARGS)

chaos: ## Run seeded fault schedules, for DURATION=10m, SEEDS=200 or one SEED=7; JOBS=4 at once
	go run -trimpath ./tests/chaos $(call flag,seed,$(SEED)) $(call flag,seeds,$(SEEDS)) $(call flag,jobs,$(JOBS)) \
		$(call flag,duration,$(or $(DURATION),$(if $(SEED)$(SEEDS),,10m))) $(ARGS)

soak: ## Run faults against one cluster, for DURATION=30m; SEED chooses them
	go run -trimpath ./tests/chaos -soak $(call flag,seed,$(SEED)) -duration $(or $(DURATION),30m) $(ARGS)

fuzz: ## Run every fuzz target, for DURATION=10s each; narrow them with PKG
	tests/fuzz.sh $(or $(DURATION),10s) $(PKG)

tools: tool-lint tool-nats tool-nats-server tool-nats-js tool-sqs-js tool-node-sdk tool-console ## Install golangci-lint, nats and nats-server into .tools, and the npm packages

clean: ## Remove bin, dist and the tools; data is kept
	rm -rf bin dist .tools $(NATS_JS)/node_modules $(SQS_JS)/node_modules $(NODE_SDK)/node_modules $(NODE_SDK)/dist \
		$(CONSOLE)/node_modules $(CONSOLE)/openapi.d.ts

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-7s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

tool-lint:
	@$(call go-install,golangci-lint,$(GOLANGCI_LINT))

tool-nats:
	@$(call go-install,nats,$(NATS_CLI))

tool-nats-server:
	@$(call go-install,nats-server,$(NATS_SERVER))

tool-nats-js:
	@$(call npm-install,$(NATS_JS),the tests with nats.js)

tool-sqs-js:
	@$(call npm-install,$(SQS_JS),the tests with sqs-consumer)

tool-node-sdk:
	@$(call npm-install,$(NODE_SDK),the checks of the TypeScript SDK)

tool-console:
	@$(call npm-install,$(CONSOLE),the checks of the web console)
