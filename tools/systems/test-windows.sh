# Runs test/core in Windows Python under Wine. ./dev gives the cache, then any arguments for pytest.
set -euo pipefail
home=$1/windows
shift
type -P wine >/dev/null || {
    echo "This needs Wine. On Debian or Ubuntu: sudo apt install wine wine64" >&2
    exit 1
}
export WINEPREFIX=$home/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;mscoree=;mshtml='
export WINEPATH="Z:$home/python/Library/bin" PYTHONPATH="Z:$home/site;Z:$PYTHONPATH"

if [ ! -f "$home/.complete" ]; then
    rm -rf "$home"
    micromamba create --quiet --yes --override-channels --channel conda-forge \
        --platform win-64 --prefix "$home/python" python=3.12
    # Wine 8 lacks what Python asks of WMI.
    mv "$home/python/DLLs/_wmi.pyd" "$home/python/DLLs/_wmi.off"
    PYTHONPATH= python3 -m pip install --quiet --target "$home/site" --platform win_amd64 \
        --python-version 3.12 --only-binary=:all: --requirement tools/systems/packages.txt \
        colorama tzdata clarabel==0.7.1 # pip on Linux skips the first two; Wine 8 loads no later one
    wine winecfg -v win10
    touch "$home/.complete"
fi
export PYTHONPYCACHEPREFIX="Z:$home/compiled" # only now, or Linux's pip makes a folder Z: here
[ $# -gt 0 ] || set -- test/core
# That old Clarabel fails on some of the cone programmes.
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 wine "$home/python/python.exe" -m pytest \
    -p no:cacheprovider -k "not socp" "$@" </dev/null 2>&1 | cat # Wine's console cannot be a file
