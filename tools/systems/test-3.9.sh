# Runs test/core in Python 3.9. ./dev gives the cache, then any arguments for pytest.
# conda-forge has no QGIS for 3.9, so the modules that need QGIS are only compiled.
set -euo pipefail
home=$1/python-3.9
shift
if [ ! -f "$home/.complete" ]; then
    rm -rf "$home"
    micromamba create --quiet --yes --override-channels --channel conda-forge \
        --prefix "$home" python=3.9 pip
    "$home/bin/python" -m pip install --quiet --requirement tools/systems/packages.txt
    touch "$home/.complete"
fi
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONPYCACHEPREFIX=$home/compiled
"$home/bin/python" -m compileall -q ./*.py algorithms gui processing_provider
[ $# -gt 0 ] || set -- test/core
exec "$home/bin/python" -m pytest -p no:cacheprovider "$@"
