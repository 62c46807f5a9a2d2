VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# No -trimpath anywhere: it would keep these builds from sharing a cache with `go build` and `go test`.
export CGO_ENABLED := 0

# The last release. Its Go API and the state that it stored must keep working.
RELEASED := e960fe3c8a37f8491d5072313a32ac7603b0e79c
APIDIFF := golang.org/x/exp/cmd/apidiff@v0.0.0-20260410095643-746e56fc9e2f
HELM_VERSION := 4.2.0
COSIGN_VERSION := 3.0.4
KUSTOMIZE_VERSION := 5.8.1

# The versions of Kubernetes that are taken from conda-forge: the oldest that moor supports, and one for the demo and the node.
OLDEST_KUBERNETES := $(CURDIR)/bin/kubernetes/1.29.4/bin
CONDA_KUBERNETES := $(CURDIR)/bin/kubernetes/1.34.3/bin

# MOOR_KUBERNETES is the directory of an installed kube-apiserver. The tests then use that, and compile no part of Kubernetes.
override MOOR_KUBERNETES := $(abspath $(MOOR_KUBERNETES))
export MOOR_KUBERNETES
control_plane = $(if $(1),$(1)/kube-apiserver,bin/sandbox)
CONTROL_PLANE := $(call control_plane,$(MOOR_KUBERNETES))
KUBECTL := $(if $(MOOR_KUBERNETES),,bin/kubectl)

# The demo takes whichever control plane is quickest to get.
KUBERNETES_ON_PATH := $(abspath $(dir $(shell command -v etcd >/dev/null && command -v kube-apiserver)))
KUBERNETES_TO_FETCH := $(if $(wildcard bin/sandbox),,$(if $(shell test "$$(uname)" = Linux && command -v micromamba),$(CONDA_KUBERNETES)))
DEMO_KUBERNETES := $(or $(MOOR_KUBERNETES),$(abspath $(KUBEBUILDER_ASSETS)),$(KUBERNETES_ON_PATH),$(KUBERNETES_TO_FETCH))
NODE_KUBERNETES := $(or $(MOOR_KUBERNETES),$(CONDA_KUBERNETES))

# Without these the API server and kubectl call themselves v0.0.0, which fails a chart's kubeVersion.
KUBERNETES := $(shell awk '$$1 == "k8s.io/kubernetes" { print $$2; exit }' e2e/sandbox/go.mod)
SANDBOX_LDFLAGS := -s -w -X k8s.io/component-base/version.gitVersion=$(KUBERNETES) \
	-X k8s.io/component-base/version.gitMajor=1 \
	-X k8s.io/component-base/version.gitMinor=$(word 2,$(subst ., ,$(KUBERNETES)))

# The packages that start control planes. They run one at a time and are never cached, since Go's test
# cache does not see the binaries change.
E2E := ./e2e/...
UNIT = $(shell go list ./... | grep -v '/e2e\(/\|$$\)')

# The browser of the web page's tests. They are skipped without one.
MOOR_BROWSER ?= $(shell command -v chromium || command -v chromium-browser || command -v google-chrome)
export MOOR_BROWSER

# About seven rounds, so that each kind of large fault strikes once.
FAULTS ?= 3600
SEED ?= $(shell date +%s)

.PHONY: build tools test unit unit-race e2e test-oldest test-node root race apidiff lint generate demo image release bench soak clean
.DELETE_ON_ERROR:

build: ## bin/moor, static
	go build -ldflags "-s -w -X main.version=$(VERSION)" -o bin/moor ./cmd/moor

bin/sandbox: $(wildcard e2e/sandbox/*.go) e2e/sandbox/go.mod e2e/sandbox/go.sum
	@echo "Building the sandbox, a whole Kubernetes control plane. The first build takes several minutes."
	go build -C e2e/sandbox -ldflags "$(SANDBOX_LDFLAGS)" -o ../../$@ .
	@touch $@

bin/kubectl: $(wildcard e2e/sandbox/kubectl/*.go) e2e/sandbox/go.mod e2e/sandbox/go.sum
	go build -C e2e/sandbox -ldflags "$(SANDBOX_LDFLAGS)" -o ../../$@ ./kubectl
	@touch $@

$(CURDIR)/bin/kubernetes/%/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set MOOR_KUBERNETES to a directory with Kubernetes' programs."; false; }
	micromamba create --yes --quiet --prefix $(CURDIR)/bin/kubernetes/$* --channel conda-forge \
		kubernetes-server=$* kubernetes-client=$* etcd

tools: bin/tools/helm bin/tools/cosign ## the other projects' programs that tests use

# conda-forge has it built. Without micromamba, it is compiled.
bin/tools/helm:
	mkdir -p bin/tools
	if command -v micromamba >/dev/null && \
		micromamba create --yes --quiet --prefix $(CURDIR)/bin/tools/conda --channel conda-forge kubernetes-helm=$(HELM_VERSION); \
	then ln -sf conda/bin/helm $@; \
	else GOBIN=$(CURDIR)/bin/tools go install helm.sh/helm/v4/cmd/helm@v$(HELM_VERSION); fi

bin/tools/cosign:
	mkdir -p bin/tools
	if command -v micromamba >/dev/null && \
		micromamba create --yes --quiet --prefix $(CURDIR)/bin/tools/conda-cosign --channel conda-forge cosign=$(COSIGN_VERSION); \
	then ln -sf conda-cosign/bin/cosign $@; \
	else GOBIN=$(CURDIR)/bin/tools go install github.com/sigstore/cosign/v3/cmd/cosign@v$(COSIGN_VERSION); fi
bin/tools/kustomize:
	GOBIN=$(CURDIR)/bin/tools go install sigs.k8s.io/kustomize/kustomize/v5@v$(KUSTOMIZE_VERSION)

bin/tools/apidiff:
	GOBIN=$(CURDIR)/bin/tools go install $(APIDIFF)

bin/released/moor:
	.ci/in-commit $(RELEASED) go build -ldflags "-s -w" -o $(CURDIR)/$@ ./cmd/moor

bin/released/api: bin/tools/apidiff
	mkdir -p bin/released
	.ci/in-commit $(RELEASED) $(CURDIR)/bin/tools/apidiff -m -w $(CURDIR)/$@ moor.dev/moor

test: unit e2e

unit:
	go test $(UNIT)

unit-race: ## needs a C compiler
	CGO_ENABLED=1 go test -race -timeout 30m $(UNIT)

e2e: build $(CONTROL_PLANE) bin/released/moor $(KUBECTL) tools ## tests of the binary against the sandbox
	go test -p 1 -count 1 -timeout 40m $(E2E)
	@test -n "$(MOOR_BROWSER)" || echo "No browser was found, so the web page's browser tests did NOT run. Install Chromium, or set MOOR_BROWSER."

test-oldest: ## the end-to-end tests against the oldest Kubernetes that moor supports
	$(MAKE) e2e MOOR_KUBERNETES=$(OLDEST_KUBERNETES)

NODE_IMAGE = go run ./deploy/image -platforms linux/$(shell go env GOARCH)
test-node: root build bin/released/moor $(NODE_KUBERNETES)/kube-apiserver ## moor and workloads in real Pods; needs root and containerd
	$(NODE_IMAGE) -binary bin/moor -name registry.example.com/moor:current -tarball bin/node/current.tar
	$(NODE_IMAGE) -binary bin/released/moor -name registry.example.com/moor:released -tarball bin/node/released.tar
	go build -o bin/node/test ./e2e/node
	MOOR_KUBERNETES=$(NODE_KUBERNETES) bin/node/test -image bin/node/current.tar -released-image bin/node/released.tar

root:
	@test "$$(id -u)" = 0 || { echo "This needs root, to make namespaces and run containers. Run it on a machine that you can spare."; false; }

# The sandbox is never built with the race detector, which would compile Kubernetes a second time.
race: unit-race $(CONTROL_PLANE) bin/released/moor $(KUBECTL) tools ## the unit tests and the binary under the race detector
	CGO_ENABLED=1 go build -race -ldflags "-X main.version=$(VERSION)" -o bin/moor-race ./cmd/moor
	MOOR_BINARY=$(CURDIR)/bin/moor-race go test -p 1 -count 1 -timeout 60m $(E2E)

# apidiff exits with 0 whatever it finds.
apidiff: bin/released/api ## fails if the exported Go API would break a program that uses the last release
	bin/tools/apidiff -m -incompatible bin/released/api moor.dev/moor >bin/released/changes 2>bin/released/log || \
		{ cat bin/released/log; false; }
	@if grep -vxFf .ci/accepted-api-changes bin/released/changes; then echo "These changes break the last release's API."; false; fi

lint: ## golangci-lint on both modules
	golangci-lint run ./...
	cd e2e/sandbox && golangci-lint run ./...

generate: ## the CRD and the schema of moor.yaml
	go generate ./...

# The demo is built and then started: `go run` would not pass SIGTERM on to it.
demo: build $(call control_plane,$(DEMO_KUBERNETES)) ## a cluster, a repository, the daemon and the web page on this machine, until Ctrl-C; DEMO_FLAGS=-fleet adds two target clusters
	@go build -o bin/demo ./e2e/demo
	@MOOR_KUBERNETES=$(DEMO_KUBERNETES) exec bin/demo $(DEMO_FLAGS)

image: ## the OCI image; IMAGE_FLAGS=-h lists the options
	go run ./deploy/image -version $(VERSION) $(IMAGE_FLAGS)

release: ## archives, the image, install.yaml, the chart and checksums, in dist/VERSION; RELEASE_FLAGS=-h lists the options
	go run ./deploy/release -version $(VERSION) $(RELEASE_FLAGS)

bench: build $(CONTROL_PLANE) bin/released/moor $(KUBECTL) bin/tools/kustomize tools ## speed and scale against their limits; BENCH_FLAGS=-h lists the options
	go run ./e2e/bench $(BENCH_FLAGS)

soak: build $(CONTROL_PLANE) ## the fault test at length; SEED=N repeats a run
	go test -count 1 -timeout 2h -v -artifacts -outputdir $(CURDIR)/bin ./e2e/fault -faults $(FAULTS) -seed $(SEED)

clean:
	rm -rf bin dist
