version: "2"
run:
  tests: true
  timeout: 20m
linters:
  default: standard
  enable:
    - errorlint
    - nilerr
    - revive
    - unconvert
    - wastedassign
  settings:
    errcheck:
      # Text goes to a terminal, or to a buffer whose final write is checked.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
formatters:
  enable:
    - gofmt
