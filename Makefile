TARGET := $(or $(CARGO_TARGET_DIR),target)
export JOOMIZ := $(abspath $(TARGET)/debug/joomiz)

.PHONY: demo up down test test-aws build tools test-tools crds

demo: tools build ## Walk through plan, approval, drift and repair on throwaway servers
	@scripts/demo

up: tools build ## Start those servers and keep them running
	@scripts/playground up

down: ## Stop them and delete their data
	@scripts/playground down

test: test-tools ## Formatting, lints and all tests but those of the AWS provider
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	cargo test --locked

test-aws: test-tools ## The AWS provider against moto: a large download, and slow
	@scripts/install-tools aws
	cargo test --locked --features aws-tests --test e2e aws::

build:
	cargo build --locked

tools:
	@scripts/install-tools

test-tools:
	@scripts/install-tools env providers old-providers

crds: build ## Write crds/ anew from the types in src/api
	$(JOOMIZ) crds | awk '/^---$$/ { n++ } { print > ("crds/" (n == 1 ? "environments" : n == 2 ? "previews" : "provisioners") ".yaml") }'
