name: tensord
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx 14.*
  - cmake >=3.28
  - ninja >=1.11
  - ccache >=4.8
  - python 3.12.*
  - pip
  # Libraries
  - libgrpc 1.83.*
  - libprotobuf
  - libabseil
  - libhwy 1.4.*
  - tbb-devel >=2022
  - openblas >=0.3.30
  - openssl >=3,<4
  - cli11 >=2.4,<3
  - nlohmann_json >=3.11,<4
  - fast_float >=8,<9
  # Tests and linters
  - gtest >=1.15,<2
  - gmock >=1.15,<2
  - grpcurl >=1.9
  - buf >=1.50,<2
  - clang-tools 22.*
  - clang-22  # the built-in headers that clang-tidy needs
  - clang-format 22.*
