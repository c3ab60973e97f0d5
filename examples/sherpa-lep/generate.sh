#!/bin/bash
# Usage: generate.sh EVENTS. Runs the Sherpa.yaml of the current folder, and leaves rivet.yoda.gz.
set -eu
build=$(dirname "$(realpath "$0")")/build
export SHERPA_LIBRARY_PATH=$build/sherpa/lib64/SHERPA-MC SHERPA_SHARE_PATH=$build/sherpa/share/SHERPA-MC
export SHERPA_INCLUDE_PATH=$build/sherpa/include/SHERPA-MC
export LD_LIBRARY_PATH=$SHERPA_LIBRARY_PATH:$CONDA_PREFIX/lib

# Sherpa writes to its integration results, so each job works on a copy.
[ . -ef "$build" ] || cp -r "$build/Process" "$build/Results.zip" .
"$build/generate" "$1" rivet.yoda.gz \
    ALEPH_1991_I319520 ALEPH_1999_I507422 ALEPH_2001_I558327 ALEPH_2004_I636645 \
    DELPHI_1996_I424112 OPAL_1994_I372772 OPAL_1998_I472637 OPAL_2000_I529898 OPAL_2003_I599181 \
    SLD_2004_I630327 PDG_HADRON_MULTIPLICITIES
[ . -ef "$build" ] || rm -rf Process Results.zip* References.tex Settings_Report
