# Every target compiles with the same settings, so Kubernetes is compiled once.
export CGO_ENABLED := 0
TOOLS := $(CURDIR)/.cache/tools
export PATH := $(TOOLS)/bin:$(PATH)

IMAGES := .cache/images

.DELETE_ON_ERROR:
.PHONY: help build demo image images dist test test-quick test-race test-guest test-packages test-two-nodes test-starved faults bench lint generate clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 16

build: ## Build the programs into bin/
	@hack/build.sh

demo: ## Start a cluster, and run an app bound to a service on it
	@hack/packages.sh run
	@$(MAKE) --no-print-directory build images
	@examples/demo/run.sh

images: $(IMAGES)/apb-base.tar $(IMAGES)/postgresql.tar $(IMAGES)/perl.tar ## Assemble the bundles' images and the Perl builder

# pack CONFIG turns the folder $@.root into the archive $@.
pack = go run ./hack/pack $@.root $(1) localhost/$(basename $(@F)):1 $@ && rm -rf $@.root

$(IMAGES)/apb-base.tar: $(shell find bundles/base -type f) hack/debian-root.sh
	@echo "Assembling the Ansible base image from this system's packages"
	@bundles/base/assemble.sh $@.root
	@$(call pack,bundles/base/image.json)

$(IMAGES)/postgresql.tar: $(shell find bundles/postgresql -type f) hack/debian-root.sh
	@echo "Assembling the PostgreSQL image from this system's packages"
	@bundles/postgresql/assemble.sh $@.root
	@$(call pack,bundles/postgresql/image.json)

$(IMAGES)/perl.tar: $(shell find builders/perl -type f) hack/debian-root.sh
	@echo "Assembling the Perl builder image from this system's packages"
	@builders/perl/assemble.sh $@.root
	@$(call pack,builders/perl/image.json)

image: build ## Assemble the platform's image into dist/; IMAGE=REF names it, PUSH=1 pushes it
	go run ./hack/image -name $(or $(IMAGE),localhost/slipway:dev) $(if $(PUSH),-push)

dist: build ## Build the packages into dist/; PLATFORMS="linux/arm64 darwin/arm64 windows/amd64" for others
	@hack/dist.sh $(or $(PLATFORMS),$(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH))

test: ## Run every test, on real pods too; uses sudo
	@hack/packages.sh run test
	@hack/tools.sh actionlint shellcheck oc helm kube-apiserver kube-controller-manager
	@$(MAKE) --no-print-directory build images dist
	go test -vet=off -count=1 -p 1 -parallel 4 -timeout 30m -exec "$(CURDIR)/hack/as-root.sh" ./...

test-quick: build ## Run the tests that need no root
	@hack/tools.sh oc
	go test -vet=off -count=1 -p 1 -parallel 4 -timeout 30m -short ./...

# The clusters of these tests come from bin/, so the engine is not compiled again. The detector needs cgo.
CONCURRENT := ./internal/feature/routes/router ./internal/feature/images/registry ./internal/feature/brokers/... \
	./internal/feature/catalog/... ./internal/kube/events ./test/catalog

test-race: build ## Run the tests of the router, registry, catalog, brokers and events under the race detector
	@hack/packages.sh race
	@hack/tools.sh oc
	CGO_ENABLED=1 go test -race -vet=off -count=1 -p 1 -parallel 4 -timeout 20m -short $(CONCURRENT)

test-guest: ## Run the main job from the .deb, in an emulated machine with systemd and cgroup v2
	@hack/packages.sh guest
	@$(MAKE) --no-print-directory build images dist PLATFORMS=linux/amd64
	@test/guest/run.sh

test-packages: ## Run the main job from the tarball, the .deb, go install and a clone; uses sudo
	@hack/packages.sh run
	@$(MAKE) --no-print-directory build images dist
	@hack/from-packages.sh $(WAYS)

test-two-nodes: ## Run the main job on two nodes with a replica each, and stop one; uses sudo
	@hack/packages.sh run test
	@hack/tools.sh oc
	@$(MAKE) --no-print-directory build images
	go test -vet=off -count=1 -timeout 30m -v -exec "$(CURDIR)/hack/as-root.sh" ./test/twonode -twonode

test-starved: ## Run the main job in a cgroup with PERCENT=30 of one CPU; uses sudo
	@hack/packages.sh run
	@$(MAKE) --no-print-directory build images
	@hack/as-root.sh test/starved/run.sh $(PERCENT)

faults: build ## Try every fault point; the tests try a sample
	go test -vet=off -count=1 -timeout 2h -v ./test/faults -faults.all

bench: build ## Measure the ratios of docs/performance.md; uses sudo. BENCH=Rollout picks one
	@hack/packages.sh run test bench
	@hack/tools.sh oc buildah
	go test -vet=off -timeout 4h -exec "$(CURDIR)/hack/as-root.sh" -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x ./test/bench

lint: ## Run go vet and golangci-lint
	@hack/tools.sh golangci-lint
	go vet ./...
	golangci-lint run ./...

generate: ## Write the generated code and manifests again
	go generate ./...

clean: ## Remove what was built and downloaded
	rm -rf bin dist .cache
