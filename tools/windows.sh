#!/usr/bin/env bash
# windows.sh FOLDER PYTHON: unpacks conda-forge's Windows Python and the tests' wheels into FOLDER, for `make windows`.
set -euo pipefail
root=$1 python=$2 compiler=x86_64-w64-mingw32-g++-posix

if ! type wine $compiler micromamba >/dev/null; then
    echo "make windows needs micromamba, and on Debian: apt-get install wine wine64 g++-mingw-w64-x86-64-posix" >&2
    exit 1
fi
[ -e "$root/run" ] && exit

micromamba create --yes --quiet --prefix "$root" --platform win-64 --channel conda-forge python=3.11
# pip reads requirements as for this system, so it must be told of those that only Windows has.
"$python" -m pip install -q --upgrade --target "$root/Lib/site-packages" --python-version 3.11 --only-binary :all: \
    --platform win_amd64 hypothesis numpy pytest scikit-image scipy colorama tzdata

cat >"$root/settings" <<END
export _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.pyd CONVFAST_BUILD_TARGETS="baseline avx2"
export CC=$compiler CXX=$compiler LDCXXSHARED="$compiler -shared -static"
export CPPFLAGS="-DMS_WIN64 -I$root/include -I$root/Lib/site-packages/numpy/_core/include"
END
# Wine's own ucrtbase lacks functions that NumPy calls. Python needs pipes, or a terminal, for its standard streams.
cat >"$root/run" <<END
#!/usr/bin/env bash
set -o pipefail
export WINEPREFIX="$root/wine" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
: | wine "$root/python.exe" "\$@" 2>&1 | cat
END
chmod +x "$root/run"
