# Every target compiles with the same settings, so Kubernetes is compiled once.
export CGO_ENABLED := 0
TOOLS := $(CURDIR)/.cache/tools
export PATH := $(TOOLS)/bin:$(PATH)

.PHONY: help build demo demo-images test test-quick lint generate clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 12

build: ## Build the programs into bin/
	@hack/build.sh

demo: ## Start a cluster, and run an app bound to a service on it
	@hack/packages.sh run
	@hack/tools.sh oc
	@$(MAKE) --no-print-directory build demo-images
	@examples/demo/run.sh

demo-images:
	@go build -ldflags='-s -w' -o .cache/demo/ ./hack/pack ./examples/...
	@cd .cache/demo && for app in hello broker; do ./pack $$app localhost/demo/$$app:1 >$$app.tar; done

test: ## Run every test, on real pods too; uses sudo
	@hack/packages.sh run test
	@hack/tools.sh oc kube-apiserver kube-controller-manager
	@$(MAKE) --no-print-directory build demo-images
	go test -count=1 -p 1 -parallel 4 -timeout 30m -exec "$(CURDIR)/hack/as-root.sh" ./...

test-quick: build ## Run the tests that need no root
	@hack/tools.sh oc
	go test -count=1 -p 1 -parallel 4 -timeout 30m -short ./...

lint: ## Run go vet and golangci-lint
	@hack/tools.sh golangci-lint
	go vet ./...
	golangci-lint run ./...

generate: ## Write the generated code and manifests again
	go generate ./...

clean: ## Remove what was built and downloaded
	rm -rf bin dist .cache
