.DEFAULT_GOAL := help
export CGO_ENABLED := 0
# go-nvml binds calls that NVIDIA has deprecated, and each would print a warning.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X nodefit.io/nodefit/internal/version.stamped=$(VERSION)

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# grpcnotrace leaves out gRPC's debug pages, whose templates make the linker keep every unused method.
.PHONY: build
build: ## Build the programs into bin/
	go build -tags grpcnotrace -ldflags '$(LDFLAGS)' -o bin/ ./cmd/nodefit ./cmd/kubectl-nodefit ./cmd/nodefit-controller
	@if command -v "$$(go env CC)" >/dev/null; then \
		CGO_ENABLED=1 go build -ldflags '-s -w' -o bin/ ./cmd/nodefit-nvml ./cmd/nodefit-cuda; \
	else \
		echo 'No C compiler, so bin/nodefit-nvml and bin/nodefit-cuda are left out. Only NVIDIA GPUs need them.' >&2; \
	fi

.PHONY: lab
lab: ## Build the lab's control plane and the first release into the cache folder (once; about 15 CPU-minutes)
	go run ./test/lab/prepare

.PHONY: demo
demo: ## Watch real agents gate three nodes of a real control plane (DEMO=-stay keeps it up)
	go build -o bin/lab/demo ./test/demo
	@bin/lab/demo $(DEMO)

# Only the run needs root, so the checkout gets no file of root's.
.PHONY: practice
practice: ## Keep a cluster with a real kubelet up until Ctrl-C, for docs/tutorial.md (root, or it asks sudo)
	go test -tags node -c -o bin/lab/practice ./test/node
	cd test/node && exec $(if $(filter 0,$(shell id -u)),,sudo -H env "PATH=$$PATH:/usr/sbin") ../../bin/lab/practice -practice

.PHONY: test
test: lab ## Run the tests
	go test -timeout 25m ./...

# An agent that a test kills has no exit status to report a race by, so all reports go to files.
.PHONY: test-race
test-race: lab ## Run the tests, and the agents that they start, under the race detector (PACKAGES=./...)
	rm -rf bin/races && mkdir -p bin/races
	GORACE=log_path=$(CURDIR)/bin/races/race CGO_ENABLED=1 go test -race -count=1 -timeout 1h $(or $(PACKAGES),./...); \
		passed=$$?; ! grep -rh '' bin/races && exit $$passed

.PHONY: test-vm
test-vm: lab ## Test the hardware probes on a real kernel under QEMU (SHORT=1 leaves out the slow cases)
	go test -tags vm -count=1 -v -timeout 25m $(if $(SHORT),-short -skip 'TestBusyNode|TestLogLatency|TestFromAFaultToTheReplacedPart') ./test/vm

.PHONY: bench
bench: lab ## Measure latency and idle cost (root, 10 minutes; NPD, NRC and NRC_CRD name peers to measure too)
	go test ./test/bench -run Bench -count=1 -v -timeout 30m -samples 100 -window 5m \
		-npd '$(abspath $(NPD))' -nrc '$(abspath $(NRC))' -nrc-crd '$(abspath $(NRC_CRD))' $(BENCH)

.PHONY: bench-kmsg
bench-kmsg: lab ## Time a record of a real kernel's log to a condition, under QEMU (NPD names a peer to time too)
	go test -tags vm ./test/vm -run LogLatency -count=1 -v -timeout 30m -samples 20 -npd '$(abspath $(NPD))'

.PHONY: dependencies
dependencies: ## After a change to go.mod: rewrite the list of the agent's imports, and the example's go.mod
	go test ./cmd/nodefit -run Dependencies -update-dependencies
	go -C examples/raid mod tidy

.PHONY: bench-fleet
bench-fleet: lab ## Fail 100, then 1,000 nodes at once, and count their requests (NODES="200" for other sizes)
	for n in $(or $(NODES),100 1000); do go test -count=1 -v -timeout 45m -run Storm ./test/fleet -nodes $$n -storm 5m || exit; done

.PHONY: chaos
chaos: lab ## Cause 3,000 random mishaps among real agents (root; SEED=1)
	go test -count=1 -v -timeout 1h -run Chaos ./test/fleet -steps 3000 -seed $(or $(SEED),1)

.PHONY: chaos-maintenance
chaos-maintenance: lab ## Kill the controller and the plugin some 50 times, in the middle of waves and repairs (SEED=1)
	go test -count=1 -v -timeout 30m -run Chaos ./test/maintenance -kills 60 -seed $(or $(SEED),1)

.PHONY: soak
soak: lab ## Keep an agent busy for an hour, and see whether it grows (SOAK=1h)
	go test -timeout 0 -run '^$$' -bench Soak -benchtime 1x ./test/fleet -soak $(or $(SOAK),1h)

.PHONY: docs
docs: ## Regenerate the manual's tables from the code
	go test ./test/docs -run Generated -update

.PHONY: names
names: ## Append the code's new public names to test/compat/names.txt
	go test -count=1 ./test/compat -run PublicNames -append-names

.PHONY: lint
lint: ## Run go vet and golangci-lint
	for module in . examples/raid test/tools/apidiff; do \
		(cd $$module && go vet -tags node,vm ./... && golangci-lint run) || exit; \
	done

# The chart asks for this image by default.
IMAGE ?= localhost/nodefit:$(shell sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
ENGINE ?= docker
ARCHES ?= amd64 arm64
DIST ?= dist

.PHONY: image
image: ## Build IMAGE and IMAGE-shell with ENGINE (docker, podman or buildah) and IMAGE_FLAGS
	$(ENGINE) build $(IMAGE_FLAGS) --build-arg VERSION=$(VERSION) --target minimal --tag $(IMAGE) .
	$(ENGINE) build $(IMAGE_FLAGS) --build-arg VERSION=$(VERSION) --target shell --tag $(IMAGE)-shell .

.PHONY: dist
dist: export GOFLAGS ?= -trimpath
dist: ## Make an archive for each of ARCHES in dist/, with checksums
	deploy/dist.sh $(VERSION) $(DIST) $(ARCHES)

# The scripts read their settings from the environment, so that no shell parses them.
PLUGIN_PLATFORMS ?= $(addprefix linux/,$(ARCHES)) darwin/amd64 darwin/arm64 windows/amd64
release push-release: export VERSION := $(VERSION)
release push-release: export DIST := $(DIST)
release: export ARCHES := $(ARCHES)
release: export PLUGIN_PLATFORMS := $(PLUGIN_PLATFORMS)

.PHONY: release
release: export GOFLAGS ?= -trimpath
release: ## Make every file of a release in dist/ (VERSION=v0.2.0 REPOSITORY=https://... IMAGE_REPOSITORY=...)
	@deploy/release/release.sh

.PHONY: push-release
push-release: ## Push the images that "make release" left in dist/ (VERSION, IMAGE_REPOSITORY; PUSH_FLAGS go to skopeo)
	@deploy/release/push.sh $(PUSH_FLAGS)

.PHONY: manifests
manifests: ## Generate deploy/nodefit.yaml and its kustomization from the chart
	deploy/manifests.sh deploy

.PHONY: test-node
test-node: lab ## Run the image under a real kubelet and containerd (needs root)
	go run ./test/lab/prepare kubelet
	go mod download
	go test -tags node -count=1 -timeout 25m -v -skip TestPractice ./test/node
