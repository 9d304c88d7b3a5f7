# Tools that are not Go's own are installed under bin/, on first use.
LINT := bin/golangci-lint
PEER := bin/peer

.PHONY: build test race lint lint-peer cross bench

build:
	go build -o bin/gradus ./cmd/gradus

test:
	go test ./...

race:
	go test -race -short ./...

lint: $(LINT)
	go vet ./...
	$(LINT) run ./...

# The JAX peer needs micromamba. Nothing else does.
lint-peer: $(PEER)
	cd bench/peer && $(CURDIR)/$(PEER)/bin/ruff check && $(CURDIR)/$(PEER)/bin/ruff format --check && $(CURDIR)/$(PEER)/bin/mypy

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/gradus
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/gradus

bench: build $(PEER)
	$(PEER)/bin/python bench/peer/compare.py bin/gradus bin/workloads $(BENCHFLAGS)

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(PEER): bench/peer/environment.yml
	micromamba create -y -q -p $(CURDIR)/$@ -f $<
	touch $@
