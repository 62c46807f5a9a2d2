VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# No -trimpath anywhere: it would keep these builds from sharing a cache with `go build` and `go test`.
export CGO_ENABLED := 0

# Without these the API server calls itself v0.0.0, which fails a chart's kubeVersion.
KUBERNETES := $(shell awk '$$1 == "k8s.io/kubernetes" { print $$2; exit }' e2e/sandbox/go.mod)
SANDBOX_LDFLAGS := -s -w -X k8s.io/component-base/version.gitVersion=$(KUBERNETES) \
	-X k8s.io/component-base/version.gitMajor=1 \
	-X k8s.io/component-base/version.gitMinor=$(word 2,$(subst ., ,$(KUBERNETES)))

# The packages that start control planes. They run one at a time and are never cached, since Go's test
# cache does not see the binaries change.
E2E := ./e2e/...
UNIT = $(shell go list ./... | grep -v '/e2e\(/\|$$\)')

FAULTS ?= 1000
SEED ?= $(shell date +%s)

.PHONY: build test race lint generate demo image bench soak clean

build: ## bin/moor, static
	go build -ldflags "-s -w -X main.version=$(VERSION)" -o bin/moor ./cmd/moor

bin/sandbox: $(wildcard e2e/sandbox/*.go) e2e/sandbox/go.mod e2e/sandbox/go.sum
	@echo "Building the sandbox, a whole Kubernetes control plane. The first build takes several minutes."
	go build -C e2e/sandbox -ldflags "$(SANDBOX_LDFLAGS)" -o ../../$@ .
	@touch $@

test: build bin/sandbox ## unit tests, then tests of the binary against the sandbox
	go test $(UNIT)
	go test -p 1 -count 1 -timeout 30m $(E2E)

race: bin/sandbox ## the same under the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -timeout 30m $(UNIT)
	CGO_ENABLED=1 go build -race -ldflags "-X main.version=$(VERSION)" -o bin/moor-race ./cmd/moor
	MOOR_BINARY=$(CURDIR)/bin/moor-race go test -p 1 -count 1 -timeout 60m $(E2E)

lint: ## golangci-lint on both modules
	golangci-lint run ./...
	cd e2e/sandbox && golangci-lint run ./...

generate: ## the CRD and the schema of moor.yaml
	go generate ./...

# The demo is built and then started: `go run` would not pass SIGTERM on to it.
demo: build bin/sandbox ## a cluster, a repository and the daemon on this machine, until Ctrl-C
	@go build -o bin/demo ./e2e/demo
	@exec bin/demo

image: ## the OCI image; IMAGE_FLAGS=-h lists the options
	go run ./deploy/image -version $(VERSION) $(IMAGE_FLAGS)

bench: build bin/sandbox ## speed and scale against their limits; BENCH_FLAGS=-h lists the options
	go run ./e2e/bench $(BENCH_FLAGS)

soak: build bin/sandbox ## the fault test at length; SEED=N repeats a run
	go test -count 1 -timeout 2h -v ./e2e/fault -faults $(FAULTS) -seed $(SEED)

clean:
	rm -rf bin dist
