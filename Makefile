GO ?= go
GOLANGCI_LINT ?= golangci-lint
VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
EXE := bin/gotestcell$(shell $(GO) env GOEXE)
DIST := gotestcell-$(VERSION)-$(shell $(GO) env GOOS)-$(shell $(GO) env GOARCH)

# Recipes read these from the environment, so that spaces and quotes in paths need no escaping.
export PREFIX ENGINE ROWS GO_TEST_DIR PROGRAMS

.PHONY: run build install-kernelspec uninstall-kernelspec test test-portable bench conformance lint cross dist clean

# The command has the worker's compiler flags, so that an installation compiles the standard library once;
# internal/toolchain/buildflags.go gives the reasons. Code that is compiled with -dynlink needs the system linker.
GCFLAGS := -dwarf=false -d=gcstart=512
CGO_ENV := CGO_ENABLED=0
# The C compiler's command is part of a cache key, and the worker is built with its absolute path.
CC_COMMAND := $(shell set -- $$($(GO) env CC); path=$$(command -v "$$1") && shift && echo "$$path" "$$@")
ifeq ($(if $(CC_COMMAND),$(sort $(shell $(GO) env GOOS GOARCH GOHOSTOS GOHOSTARCH))),amd64 linux)
CGO_ENV := CGO_ENABLED=1 CC='$(CC_COMMAND)'
DYNLINK_FLAGS := -tags=dynlink -asmflags=all=-dynlink \
	$(foreach path,runtime internal/runtime/maps,'-gcflags=$(path)=$(GCFLAGS)' -asmflags=$(path)=)
GCFLAGS += -dynlink
EXTLDFLAGS := -extldflags=-Wl,--no-export-dynamic
endif

# A cell spends next to no time in these packages. Without inlining they compile in two thirds of the time.
NOT_INLINED := $(patsubst %,github.com/%/...,aclements coder google/go-dap google/jsonschema-go google/pprof \
		modelcontextprotocol reeflective segmentio spf13 yosida95 yuin) \
	$(patsubst %,golang.org/x/%/...,mod net oauth2 perf sys text) \
	$(patsubst %,./internal/%/...,benchcompare debugger engine/yaegi/fallback export nbexec profiler upstream) \
	$(patsubst %,./internal/frontend/%,console jupyterclient mcpserver rest) \
	./cmd/... ./kernelspec ./testrunner/live ./testrunner/report ./testrunner/service
BUILDFLAGS = '-gcflags=all=$(GCFLAGS)' $(DYNLINK_FLAGS) $(foreach pattern,$(NOT_INLINED),'-gcflags=$(pattern)=$(GCFLAGS) -l')

build:
	@echo "Building $(EXE)"
	@GOGC=$${GOGC:-400} $(CGO_ENV) $(GO) build $(BUILDFLAGS) -ldflags '-s -w $(EXTLDFLAGS) -X main.version=$(VERSION)' \
		-o $(EXE) ./cmd/gotestcell

install-kernelspec: build
	@PATH="$$($(GO) env GOROOT)/bin:$$PATH" $(EXE) install --prefix "$$PREFIX" --engine "$${ENGINE:-$$GOTESTCELL_ENGINE}"

run: install-kernelspec
	@prefix=$${PREFIX:-$$HOME/.local}; \
	case $$prefix in "~/"*) prefix=$$HOME/$${prefix#??};; esac; \
	echo && "$$prefix/bin/gotestcell" run --print examples/tour.ipynb && echo && \
	echo "To open the tour in JupyterLab: $${PREFIX:+JUPYTER_PATH='$$prefix/share/jupyter' }jupyter lab examples/tour.ipynb" && \
	echo "To open a console, which needs no Jupyter: '$$prefix/bin/gotestcell'"

uninstall-kernelspec: build
	@$(EXE) uninstall --prefix "$$PREFIX"

# The tests whose bounds depend on throughput, which the race detector reduces. They run without it.
NEEDS_THROUGHPUT := TestLargeOutputIsComplete|TestAlternatingStreams|TestInterruptCancelsRateLimitedOutput|TestInterruptedOutputIsTruncated

# -race here covers the kernel's process, and not the worker that it builds.
# -count 1 disables the test cache, which would spend minutes hashing the files that the tests open.
test:
	$(GO) test -count 1 -timeout 30m ./...
	$(GO) test -count 1 -timeout 30m -race -skip "$(NEEDS_THROUGHPUT)" \
		./kernel/... ./internal/wire ./internal/frontend/testcomm ./internal/worker/taskgroup
	$(GO) test -count 1 -timeout 30m -race -run Soak ./internal/shell

# The transcripts that need patched itabs, panics or system calls, or the built-in linker; see Platforms in docs/limits.md.
NEEDS_PATCHING := an_interface_value_created_at_run_time|values_in_variables_and_in_interfaces_gain
NEEDS_PATCHING := $(NEEDS_PATCHING)|values_of_an_unchanged_layout|a_panic_in_a_method_that_a_library
NEEDS_PATCHING := $(NEEDS_PATCHING)|cause_gains_a_method|local_packages_guide_the_fuzzer|only_a_call_that_changes_a_library
NEEDS_PATCHING := $(NEEDS_PATCHING)|what_a_func_value|what_a_third-party_package_opened|what_a_SQL_statement_did
NEEDS_PATCHING := $(NEEDS_PATCHING)|the_environment_is_rolled_back_key_by_key|existing_closures,_and_promoted
NEEDS_PATCHING := $(NEEDS_PATCHING)|registration_replaces_that_of|an_interrupt_aborts_a_wait_for|the_error_of_an_aborted_call
NEEDS_PATCHING := $(NEEDS_PATCHING)|arguments_of_a_child_process|system_calls,_and|a_symbolic_link,_also|the_handles_of_os.CreateTemp
NEEDS_PATCHING := $(NEEDS_PATCHING)|observed:
NEEDS_PATCHING := $(NEEDS_PATCHING)|the_library_code_in_a_cgo_plugin|a_raw_descriptor_is_closed|a_stopped_cleanup_runs|an_anonymous_mapping
NEEDS_PATCHING := $(NEEDS_PATCHING)|entry_in_a_third-party_package

# Runs the transcripts on the code path of macOS: the system linker, and no itab patching.
# TRANSCRIPTS is a pattern for FILE/NAME.
test-portable:
	GOTESTCELL_PORTABLE=1 $(GO) test -count 1 -timeout 120m ./internal/shell -run "TestTranscripts/$$TRANSCRIPTS" \
		-skip "TestTranscripts/.*/($(NEEDS_PATCHING))"

# KERNELS are installed kernelspecs, ours first. ROWS is a pattern for the rows to run.
KERNELS ?= go-testcell
bench:
	@$(GO) run ./internal/bench -rows "$$ROWS" $(KERNELS)

# GO_TEST_DIR is the test directory of a Go source tree. PROGRAMS is a pattern for the programs to run.
# ALLOW is the number of programs that may end with an error: by default, those that docs/cells.md lists.
ALLOW ?= 3
conformance: build
	@$(GO) run ./internal/conformance -kernel $(EXE) -engine "$$ENGINE" -run "$$PROGRAMS" -allow $(ALLOW) "$$GO_TEST_DIR"

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 $(GO) build ./...

# A distribution's command is static, so that it runs with any C library.
dist: BUILDFLAGS = -trimpath -gcflags=all=-dwarf=false
dist: CGO_ENV = CGO_ENABLED=0
dist: EXTLDFLAGS =
dist: build
	rm -rf dist/$(DIST)
	$(EXE) stage dist/$(DIST)
	cp -R $(wildcard README.md LICENSE docs examples) dist/$(DIST)/
	tar -C dist -czf dist/$(DIST).tar.gz $(DIST)
	rm -rf dist/$(DIST)
	@echo "Unpack dist/$(DIST).tar.gz, and run bin/gotestcell install from it."

clean:
	rm -rf bin dist
