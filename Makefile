# Tools that are not Go's own are installed under bin/, on first use.
LINT := bin/golangci-lint
APIDIFF := bin/apidiff
PEER := bin/peer

# Programs written against this commit must keep compiling.
RELEASE := 61c9716
MODULE := github.com/gradus-go/gradus

# The packages whose numbers could depend on the processor, as through fused multiply-adds.
NUMERICAL := ./internal/kernel/... ./internal/fuse ./internal/bellman ./internal/hmm ./internal/iterate ./solvers/... ./ops/...

.PHONY: build test race lint lint-peer cross arm64 api bench bench-workloads bench-objectives reference

build:
	go build -o bin/gradus ./cmd/gradus

test:
	go test ./...

race:
	go test -race -short ./...

lint: $(LINT)
	go vet ./...
	$(LINT) run ./...

# The JAX peer needs micromamba. Nothing else does. Its settings serve the adapter for users' Python files too.
RUFFED := --config pyproject.toml . ../../problems/external/adapters
lint-peer: $(PEER)
	cd bench/peer && $(CURDIR)/$(PEER)/bin/ruff check $(RUFFED) && $(CURDIR)/$(PEER)/bin/ruff format --check $(RUFFED) && $(CURDIR)/$(PEER)/bin/mypy

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/gradus
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/gradus

# This needs qemu-aarch64, from Debian's qemu-user.
arm64:
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go test -short -exec qemu-aarch64 $(NUMERICAL)

# apidiff succeeds whatever it finds, so any output is the failure.
api: $(APIDIFF) bin/$(RELEASE).api
	$(APIDIFF) -m -incompatible bin/$(RELEASE).api $(MODULE) > bin/incompatible.txt
	@! grep . bin/incompatible.txt

bin/$(RELEASE).api: $(APIDIFF)
	rm -rf bin/_release && mkdir bin/_release
	git archive -o bin/_release/source.tar $(RELEASE)
	cd bin/_release && tar -xf source.tar && $(CURDIR)/$(APIDIFF) -m -w $(CURDIR)/$@ $(MODULE)
	rm -rf bin/_release

# The two races run one after the other, even under -j, so that neither disturbs the other's times.
bench:
	$(MAKE) bench-workloads
	$(MAKE) bench-objectives

# BENCHFLAGS go to the race of the workloads, and RACEFLAGS to that of users' objectives.
bench-workloads: build $(PEER)
	$(PEER)/bin/python bench/peer/compare.py bin/gradus bin/workloads $(BENCHFLAGS)

bench-objectives: build $(PEER)
	$(PEER)/bin/python bench/peer/race.py bin/gradus $(RACEFLAGS)

# The peer computes the values that the tests of incentive problems expect.
reference: $(PEER)
	$(PEER)/bin/python bench/peer/reference.py problems/scenario/examples problems/incentive/testdata/reference.json

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(APIDIFF):
	GOBIN=$(CURDIR)/bin go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

$(PEER): bench/peer/environment.yml
	micromamba create -y -q -p $(CURDIR)/$@ -f $<
	touch $@
