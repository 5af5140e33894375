WAYPOST_PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/waypost-peers
export WAYPOST_PEERS

# Tests and benchmarks run the same static binary that users get.
BUILT = WAYPOST_BIN=$(CURDIR)/bin/waypost

.PHONY: build test interop bench lint clean

# Writes bin/waypost.
build:
	CGO_ENABLED=0 go build -o bin/waypost ./cmd/waypost

# The quick suite, which needs only Go.
test:
	go test -race ./...

# Tests against the real registries, Envoy and DNS servers. The first run installs them.
interop: build
	test/peers/install.sh
	$(BUILT) go test -tags interop -count=1 -timeout 15m ./test/... ./registries/...

# Every benchmark, or some: make bench BENCH="name name". BENCH=-h lists them.
bench: build
	$(BUILT) go run ./test/bench $(BENCH)

lint:
	test/peers/install.sh golangci-lint
	$(WAYPOST_PEERS)/bin/golangci-lint run ./...

clean:
	rm -rf bin dist
