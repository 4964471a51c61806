TARGET := $(or $(CARGO_TARGET_DIR),target)
export JOOMIZ := $(abspath $(TARGET)/debug/joomiz)

.PHONY: demo up down test build tools crds

demo: tools build ## Walk through plan, approval, drift and repair on throwaway servers
	@scripts/demo

up: tools build ## Start those servers and keep them running
	@scripts/playground up

down: ## Stop them and delete their data
	@scripts/playground down

test: tools ## Formatting, lints and all tests
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo test --locked

build:
	cargo build --locked

tools:
	@scripts/install-tools

crds: build ## Write crds/ anew from the types in src/api
	$(JOOMIZ) crds | awk '/^---$$/ { n++ } { print > (n == 1 ? "crds/environments.yaml" : "crds/provisioners.yaml") }'
