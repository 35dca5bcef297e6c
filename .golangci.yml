version: "2"

run:
  build-tags: [linkname]
  tests: true

linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules:
        - rela # ELF's name for a relocation
  exclusions:
    # A failed Close after reading, or a failed print, leaves nothing to do.
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
