#!/bin/bash
# Build ./build/generate inside an activated conda environment that has rivet and Python 3.12 or 3.13.
set -eu
cd "$(dirname "$0")"
sherpa=$PWD/build/sherpa lib=$CONDA_PREFIX/lib
[ -d "$sherpa" ] || python -m pip install -q --only-binary=:all: --target "$sherpa" sherpa-mc==3.0.3b2

# Sherpa's libraries do not name each other, so link all that its own program does.
libraries=()
for name in $(readelf -d "$sherpa/bin/Sherpa" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p'); do
    [ ! -e "$sherpa/lib64/SHERPA-MC/$name" ] || libraries+=("$sherpa/lib64/SHERPA-MC/$name")
done
c++ -O2 -std=c++17 generate.cc -o build/generate -I"$sherpa/include/SHERPA-MC" -I"$CONDA_PREFIX/include" \
    -Wl,--no-as-needed "${libraries[@]}" -L"$lib" -Wl,-rpath-link,"$lib:$sherpa/lib64/SHERPA-MC" \
    -lRivet -lYODA -lHepMC3 -lfastjet

# Hadronisation does not change the hard process, so that is integrated once, for all runs.
cd build
sed -e '/^AHADIC/,$d' -e 's/{seed}\|{events}/1/; s/{{1}}/{1}/' ../Sherpa.yaml > Sherpa.yaml
../generate.sh 10 > integration.log
