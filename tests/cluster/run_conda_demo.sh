#!/usr/bin/env bash
# Runs the demo in the conda environment of envs/, and compares its results with a local run's.
# Usage: run_conda_demo.sh [CONFIG [REFERENCE]]. See docs/clusters.md.
source "$(dirname "$0")/common.sh"

if ! command -v conda >/dev/null; then
    require "Install it, or put conda on PATH." micromamba
    micromamba create --quiet --yes --prefix "$scratch/tools" --override-channels --channel conda-forge conda
    PATH=$PATH:$scratch/tools/condabin
fi

run_in conda --profile local --cores 2 --software-deployment-method conda
compare_with_local_run conda
