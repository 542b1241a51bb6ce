version: v2
plugins:
  - local: [go, run, ./dev/protoc-gen-openapi]
    out: gateway/restapi
    strategy: all
