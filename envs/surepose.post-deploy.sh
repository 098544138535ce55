#!/usr/bin/env bash
# Snakemake runs a copy of this script, so common.smk says where the workflow is.
# The package is not on PyPI: never install it by name.
set -euo pipefail

if [[ -f "$SUREPOSE_WORKFLOW/pyproject.toml" ]]; then
    # Editable, so that jobs run the code whose digests decide what reruns.
    python -m pip install --editable "$SUREPOSE_WORKFLOW"
else
    # An installed package, whose wheel may be gone. Snakemake ends each script's search path with
    # its own, so jobs import that very copy, and only its requirements are missing here.
    sed -n 's/^Requires-Dist: //p' "$SUREPOSE_WORKFLOW"/../../surepose-*.dist-info/METADATA \
        >"$CONDA_PREFIX/requirements.txt"
    python -m pip install --requirement "$CONDA_PREFIX/requirements.txt"
fi
