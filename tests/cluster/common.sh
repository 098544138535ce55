# Sourced by the scripts beside it, which all take [CONFIG [REFERENCE]].
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
checkout=$(dirname "$(dirname "$here")")
config=$(realpath "${1:-$checkout/config/config.yaml}")
reference=${2:+$(realpath "$2")}
python=${PYTHON:-$checkout/.venv/bin/python}

scratch=$(mktemp -d)
trap 'if [[ ${KEEP:-} ]]; then echo "Kept $scratch"; else rm -rf "$scratch"; fi' EXIT

require() {
    local advice=$1 program
    shift
    for program; do
        command -v "$program" >/dev/null || { echo "$program is missing. $advice" >&2 && exit 1; }
    done
}

# Each folder has a store of its own, or a later run would only read an earlier one's work.
run_in() {
    local folder=$scratch/$1
    shift
    mkdir -p "$folder"
    (cd "$folder" && SUREPOSE_STORE=$folder/store "$(dirname "$python")/surepose" run "$config" "$@")
}

compare_with_local_run() {
    if [[ ! $reference ]]; then
        run_in local --profile local --cores 2
        reference=$(echo "$scratch"/local/results/*)
    fi
    "$python" "$here/compare_results.py" "$reference" "$scratch/$1"/results/*
}
