# Everything that ./dev needs. Each edit of this file makes a new environment in the cache folder.
name: rankwise
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=15.3.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - pkg-config=0.29.2
  - eigen=5.0.1
  # The LibTorch backend and the demo
  - libtorch=2.13.0=cpu_mkl*
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  # The MPI and NCCL backends. Open MPI needs CUDA 12, and cuda_runtime.h needs the crt headers.
  - openmpi=5.0.11
  - nccl=2.30.7.1
  - cuda-version=12.9
  - cuda-cudart-dev=12.9.79
  - cuda-crt-dev_linux-64=12.9.86
  # WebAssembly. Later packaged versions cannot link with optimisation, and other builds of this
  # one leave clang unpinned.
  - emscripten=3.1.58=hb700be7_5
  - nodejs=26.10.0
  # The Python package
  - python=3.12.15
  - numpy=2.5.4
  - nanobind=2.12.0
  - scikit-build-core=1.1.1
  - python-build=1.6.1
  - pip=26.2.1
  # Tests, and the libraries that they compare with
  - libboost-headers=1.91.0
  - pytorch=2.13.0=cpu_mkl*
  - accelerate=1.13.0
  - transformers=5.17.0
  - datasets=5.0.1
  - lightning=2.6.6
  - pytorch-lightning=2.6.6
  - torchmetrics=1.9.0
  - torchvision=0.28.0=cpu*
  - pycocotools=2.0.11
  - scikit-learn=1.9.1
  - scipy=1.18.1
  - pandas=3.0.6
  - pytest=9.1.1
  # Benchmarks. bench/requirements.txt has the peers, which only ./dev bench installs.
  - benchmark=1.9.5
  # Linters and libFuzzer. Their LLVM must be the one that Emscripten brings. ./dev keeps a later
  # clang-tidy apart.
  - clang-format=19.1.7
  - clangxx=19.1.7
  - compiler-rt=19.1.7
  - ruff=0.16.9
  - mypy=1.20.0
  - shellcheck=0.11.0
  # conda-forge lacks these, or its builds are behind or are for another Python.
  - pip:
      - jsonschema-rs==0.68.0
      - peft==0.22.0
      - torchdata==0.11.0
      - trl==1.10.0
