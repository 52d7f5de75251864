#!/usr/bin/env bash
# Tests and times tenuis on this machine's GPU, in at most 8 minutes.
#
# Usage: run.sh [--trial] [LOG_FOLDER]
#
# Needs Python with NumPy, SciPy, scikit-learn, PyTorch and CuPy, and compute-sanitizer. `--trial`
# tries this script without a GPU: tiny inputs, peers on the CPU, no sanitizer, and no times.
set -uo pipefail

trial=()
if [ "${1:-}" = --trial ]; then
    trial=(--trial)
    shift
fi
logs=$(realpath -m "${1:-logs}")
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
mkdir -p "$logs" "$work/inputs" && tar -xzf "$(dirname "$0")/contents.tar.gz" -C "$work" || exit
cd "$work" || exit

python=${PYTHON:-python3}
export TENUIS_DEVICE=cuda PYTHONUNBUFFERED=1 RUST_TEST_NOCAPTURE=1
# Both sides get the same cuBLAS, which is PyTorch's.
find_cublas='import glob, site
print(*[f for p in site.getsitepackages() for f in glob.glob(p + "/nvidia/*/lib/libcublas.so.*")][:1])'
: "${TENUIS_CUBLAS:=$("$python" -c "$find_cublas")}"
export TENUIS_CUBLAS=${TENUIS_CUBLAS:-libcublas.so.13}

# step NAME SECONDS COMMAND...: runs a command, logs its output, and prints how it went.
step() {
    local name=$1 limit=$2 start=$SECONDS
    shift 2
    timeout --kill-after=5 "$limit" "$@" >"$logs/$name.log" 2>&1
    local status=$?
    case $status in
        0) local verdict=ok ;;
        124 | 137) local verdict="FAILED: stopped at the limit" ;;
        *) local verdict="FAILED with status $status" ;;
    esac
    {
        echo "==> $name: $verdict, after $((SECONDS - start)) s"
        if [ $status = 0 ]; then
            grep -E '[0-9] passed|SUMMARY|accuracy' "$logs/$name.log"
        else
            tail -n 25 "$logs/$name.log"
        fi
    } | cut -c -200 | tee -a "$logs/summary"
}

# The checks run side by side, while the CPU also makes the benchmarks' inputs.
: >"$logs/summary"
step inputs 220 "$python" benches/peers/inputs_gpu.py "${trial[@]}" inputs &
step classify 220 bin/classify --device cuda data/austen/austen.{train,test}.libsvm &
plainly=(env TENUIS_CUBLAS= TENUIS_CUDA_CACHE=0)
for program in suites/*/*; do
    name=${program#suites/} && name=${name/\//-}
    # As under Cargo, a test's folder is two below the data that it reads.
    here=(env --chdir="${program%/*}")
    step "$name" 220 "${here[@]}" "$PWD/$program" &
    [ "${program##*/}" = gpu ] || continue
    step "$name-plainly" 220 "${here[@]}" "${plainly[@]}" "$PWD/$program" &
    for tool in memcheck racecheck; do
        if [ ${#trial[@]} != 0 ]; then
            echo "==> $name-$tool: skipped in a trial" | tee -a "$logs/summary"
            continue
        fi
        # Some tests run out of memory on purpose, which the tool would count as an error.
        step "$name-$tool" 220 "${here[@]}" "${plainly[@]}" compute-sanitizer --tool $tool \
            --report-api-errors no --error-exitcode 9 "$PWD/$program" &
    done
done
wait

step benchmarks 240 "$python" benches/peers/peers_gpu.py "${trial[@]}" inputs bin/benchmarks
cat "$logs/benchmarks.log"
! grep -q '^==> .*FAILED' "$logs/summary"
