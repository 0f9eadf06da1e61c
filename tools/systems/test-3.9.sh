# Runs the tests in Python 3.9. ./dev gives the cache, then any arguments for pytest.
# The newest QGIS that conda-forge built for 3.9 is older than the plugin asks for, so it only
# shows that every module loads and that the main job runs.
set -euo pipefail
home=$1/python-3.9
shift
if [ ! -f "$home/.complete" ]; then
    rm -rf "$home"
    sed 's/^matplotlib$/matplotlib-base/' tools/systems/packages.txt | grep -v '^#' |
        xargs micromamba create --yes --override-channels --channel conda-forge \
            --prefix "$home" python=3.9 qgis 'sqlite>=3.46'
    touch "$home/.complete"
fi
[ $# -gt 0 ] || set -- test/core test/algorithms/test_loading.py
QT_QPA_PLATFORM=offscreen OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=1 \
    exec micromamba run --prefix "$home" python -m pytest -p no:cacheprovider "$@"
