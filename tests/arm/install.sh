#!/usr/bin/env bash
# Usage: install.sh FOLDER PYTHON
# Unpacks Debian's arm64 Python into FOLDER, with aarch64 wheels of the versions that PYTHON has.
# FOLDER/usr/bin/python then runs it under qemu-user.
set -euo pipefail
root=$(realpath --canonicalize-missing "$1")
host_python=$2

if ! hash qemu-aarch64 aarch64-linux-gnu-gcc 2>/dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends \
        qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross >/dev/null
fi

# apt reads the machine's sources, but keeps its lists here and believes that nothing is installed.
mkdir -p "$root"/apt/{lists,archives}/partial "$root/usr/lib"
touch "$root/apt/status"
apt=(
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "APT::Sandbox::User=$(id --user --name)"
    -o "Dir::State=$root/apt" -o "Dir::State::status=$root/apt/status" -o "Dir::Cache=$root/apt"
)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
ln -s usr/lib "$root/lib"
for package in "$root"/apt/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$root"
done
rm -r "$root/apt"

# -0 makes this script sys.executable, so that a test can start Python again. The processor is a
# common server's: qemu's default has SVE and pointer authentication, which it emulates slowly.
cat >"$root/usr/bin/python" <<'SCRIPT'
#!/bin/sh
root=$(realpath "$(dirname "$0")/../..")
export CPPFLAGS="-idirafter $root/usr/include"  # for Debian's pyconfig.h
exec qemu-aarch64 -cpu neoverse-n1 -L "$root" -0 "$root/usr/bin/python" "$root/usr/bin/python3" "$@"
SCRIPT
chmod +x "$root/usr/bin/python"

# pip takes only the platforms that it is told, so name each glibc from 2.17 to Debian's.
version=$("$root/usr/bin/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
glibc=$("$root/usr/bin/python" -c 'import platform; print(platform.libc_ver()[1].split(".")[1])')
"$host_python" -m pip freeze --all --exclude-editable >"$root/versions.txt"
"$host_python" -m pip install --quiet --target "$root/usr/lib/python3/dist-packages" \
    --python-version "$version" --only-binary :all: --constraint "$root/versions.txt" \
    --platform=manylinux2014_aarch64 $(seq --format=--platform=manylinux_2_%g_aarch64 17 "$glibc") \
    numpy scipy threadpoolctl pandas matplotlib pysam \
    pytest pytest-xdist hypothesis Cython setuptools
