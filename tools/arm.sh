#!/usr/bin/env bash
# arm.sh FOLDER PYTHON: unpacks Debian's arm64 Python and the tests' wheels into FOLDER, for `make arm`.
set -euo pipefail
root=$1 python=$2

if ! type qemu-aarch64 aarch64-linux-gnu-g++ apt-get dpkg >/dev/null; then
    echo "make arm needs Debian, and: apt-get install qemu-user g++-aarch64-linux-gnu" >&2
    exit 1
fi
[ -e "$root/run" ] && exit

# With lists of its own, apt takes nothing to be installed, and leaves the system alone.
mkdir -p "$root"/apt/{lists,archives}/partial
touch "$root/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$root/apt"
    -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Debug::NoLocking=1)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
for package in "$root"/apt/archives/*.deb; do dpkg --extract "$package" "$root"; done
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"

version=$(readlink "$root/usr/bin/python3")
version=${version#python}
"$python" -m pip install -q --upgrade --target "$root/wheels" --python-version "$version" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 hypothesis numpy pytest scikit-image scipy
cp "$root/usr/include/aarch64-linux-gnu/python$version/pyconfig.h" "$root/usr/include/python$version"

cat >"$root/settings" <<END
export _PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=.so
export CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ LDCXXSHARED="aarch64-linux-gnu-g++ -shared"
export CPPFLAGS="-I$root/usr/include/python$version -I$root/wheels/numpy/_core/include"
END
cat >"$root/run" <<END
#!/bin/sh
export CONVFAST_EXAMPLES="\${CONVFAST_EXAMPLES:-15}"  # emulation is slow
PYTHONPATH="$root/wheels" exec qemu-aarch64 -cpu cortex-a72 -L "$root" "$root/usr/bin/python3" "\$@"
END
chmod +x "$root/run"
