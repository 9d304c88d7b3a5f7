name: gradus-peer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - jax=0.10.2
  - jaxlib=0.10.2=cpu*
  - numpy=2.5
  - scipy=1.18
  - casadi=3.7
  - pyyaml=6.0
  - types-pyyaml=6.0
  - ruff=0.16
  - mypy=1.20
