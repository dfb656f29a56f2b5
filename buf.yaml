version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # Ops with one signature share a request, and all share one result.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
  ignore_only:
    # The values read DTYPE_FLOAT32, not D_TYPE_FLOAT32.
    ENUM_VALUE_PREFIX:
      - proto/tensord/v1/tensor.proto
      - proto/grpc
    # The standard protocols fix these names.
    ENUM_ZERO_VALUE_SUFFIX:
      - proto/grpc
    PACKAGE_VERSION_SUFFIX:
      - proto/google
    SERVICE_SUFFIX:
      - proto/grpc
breaking:
  use:
    - FILE
