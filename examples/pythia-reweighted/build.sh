#!/bin/bash
# Build ./generate inside an activated conda environment that has rivet and pythia8.
set -eu
cd "$(dirname "$0")"
lib=$CONDA_PREFIX/lib
c++ -O2 -std=c++17 generate.cc -o generate -I"$CONDA_PREFIX/include" -L"$lib" \
    -Wl,-rpath,"$lib" -Wl,-rpath-link,"$lib" -lpythia8 -lRivet -lYODA -lHepMC3 -lfastjet
