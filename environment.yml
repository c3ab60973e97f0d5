# The conda-forge stack, with the real YODA. Afterwards: pip install .
name: prof_hm
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pip
  - yoda>=2.1
  - click>=8.2
  - h5py
  - iminuit>=2.28
  - jinja2
  - lazy-loader
  - matplotlib-base
  - numpy
  - orjson
  - python-isal
  - regex
  - rich
  - scipy
  - threadpoolctl
