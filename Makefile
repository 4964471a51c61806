TARGET := $(or $(CARGO_TARGET_DIR),target)
export JOOMIZ := $(abspath $(TARGET)/debug/joomiz)

.PHONY: demo demo-terraform up down test test-aws test-upgrade test-install compare simulate chaos fuzz bench screenshot image build tools test-tools crds

demo: tools build ## Walk through plan, approval, drift and repair on throwaway servers
	@scripts/demo

demo-terraform: build ## Observe and adopt what OpenTofu has made, on the same servers
	@scripts/install-tools env providers
	@scripts/demo-terraform

up: tools build ## Start those servers, with a small fleet, and keep them running
	@scripts/playground up

down: ## Stop them and delete their data
	@scripts/playground down

test: test-tools ## Formatting, lints and all tests but those of test-aws and test-upgrade
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	cd src/web && export CONDA_PREFIX=$(CURDIR)/.tools/web PATH=$(CURDIR)/.tools/web/bin:$$PATH && tsc && biome ci --error-on-warnings
	cargo test --locked -- --test-threads=4
	for flavor in 14 icu pooler; do \
	  POSTGRES_FLAVOR=$$flavor cargo test --locked --test e2e -- --test-threads=4 postgres:: postgres_users:: a_raised_version || exit; \
	done

test-aws: test-tools ## The AWS provider against moto: a large download, and slow
	@scripts/install-tools aws
	cargo test --locked --features aws-tests --test e2e aws::

test-upgrade: test-tools ## The released commit leaves Environments in every state, and this build takes over
	cargo test --locked --features upgrade-tests --test e2e --no-run
	released=$$(scripts/build-released debug) && RELEASED=$$released \
	  cargo test --locked --features upgrade-tests --test e2e upgrade:: -- --test-threads=2

test-install: tools ## Run the demo with the binaries of `cargo package` and `cargo install --git`
	@scripts/test-install

compare: test-tools ## Give the modules in DIR to both OpenTofu and Joomiz. docs/development.md has more variables
	@scripts/install-tools aws
	cargo test --locked --features aws-tests --test e2e compare::given -- --nocapture

simulate: ## The seeded simulation, through 100,000 crashes
	SIMULATE_CRASHES=100000 cargo test --locked --config profile.test.package.joomiz.opt-level=2 --bin joomiz simulation:: -- --nocapture

chaos: test-tools ## Kill the operator at random moments through 200 applies. SEED picks another run
	CHAOS_APPLIES=200 CHAOS_SEED=$(or $(SEED),1) cargo test --locked --test e2e chaos:: -- --nocapture

fuzz: ## Fuzz the expression language, joomiz.yaml, modules and states. SECONDS says for how long
	@scripts/fuzz $(or $(SECONDS),600)

bench: test-tools ## The figures of docs/performance.md. ONLY="local fleet" picks some
	@scripts/install-tools aws
	cargo build --locked --release
	released=$(if $(filter released,$(or $(ONLY),released)),$$(scripts/build-released release)) && \
	  RELEASED=$$released OPTIMIZED_JOOMIZ=$(abspath $(TARGET)/release/joomiz) \
	  cargo bench --locked --profile dev --features aws-tests --bench figures -- $(ONLY)

screenshot: build ## Take the README's picture anew
	@scripts/install-tools env browser
	@scripts/screenshot

image: ## An OCI image in target/image
	@scripts/install-tools deploy
	cargo build --locked --release
	@scripts/image $(TARGET)/release/joomiz $(TARGET)/image

build:
	cargo build --locked

tools:
	@scripts/install-tools

test-tools:
	@scripts/install-tools env providers more-providers old-providers old-postgres pooler deploy web browser

crds: build ## Write crds/ and the chart's copy anew from the types in src/api
	$(JOOMIZ) crds | awk 'BEGIN { split("environments previews provisioners allowedsources applypolicies notifiers historyentries", names) } \
	  /^---$$/ { n++ } { print > ("crds/" names[n] ".yaml") }'
	cp crds/*.yaml charts/joomiz/files/crds/
