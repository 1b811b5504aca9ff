#!/bin/sh
# Install AdaptivePose into .venv, on Linux or macOS. Name extras to add them: sh install.sh test
set -eu
cd "$(dirname "$0")"

python=$(command -v python3.15 || echo python3)
recent='import sys; sys.exit(sys.version_info < (3, 15))'
if ! "$python" -c "$recent"; then
    echo "AdaptivePose needs Python 3.15 or later: get it from https://www.python.org/downloads/" >&2
    exit 1
fi

if command -v apt-get >/dev/null; then
    missing=""
    for package in libegl1 libgl1 libdbus-1-3 libfontconfig1 fonts-dejavu-core \
        libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0; do
        dpkg -s "$package" >/dev/null 2>&1 || missing="$missing $package"
    done
    "$python" -c "import ensurepip" 2>/dev/null || missing="$missing ${python##*/}-venv"
    if [ -n "$missing" ]; then
        echo "Installing system packages:$missing"
        if [ "$(id -u)" = 0 ]; then sudo=""; else sudo=sudo; fi
        $sudo apt-get update -q
        $sudo apt-get install -q -y $missing
    fi
fi

if ! { [ -x .venv/bin/pip ] && .venv/bin/python -c "$recent"; }; then
    "$python" -m venv --clear .venv
fi
.venv/bin/pip install --editable ".${1:+[$1]}"
