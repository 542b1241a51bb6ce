version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-go-grpc]
    out: proto
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-grpc-gateway]
    out: proto
    opt:
      - paths=source_relative
      - grpc_api_configuration=proto/toolgate/v1/routes.yaml
