# Shell functions for the set-up scripts, which source this file in the checkout's root.

# Runs uv: the one on PATH, or else a copy that pip installs into .venv-uv.
run_uv() {
    if command -v uv > /dev/null; then
        uv "$@"
        return
    fi
    if [[ ! -x .venv-uv/bin/uv ]]; then
        # Outside the checkout, pyenv's shims ignore .python-version, which may name a Python that is not installed.
        local target="$PWD/.venv-uv"
        (cd / && python3 -m venv --clear "$target" && "$target/bin/python" -m pip install --quiet --quiet uv) >&2 || {
            echo "error: cannot install uv with python3's venv and pip; install uv and run this again" >&2
            exit 1
        }
    fi
    .venv-uv/bin/uv "$@"
}

# Usage: prepare_venv DIRECTORY. uv finds the interpreter, or downloads it. PYTHON overrides the choice.
prepare_venv() {
    local version
    version="$(cat .python-version)"
    # A virtual environment holds absolute paths, so one that has moved is recreated, as is one of another Python.
    if ! grep -qsF "$PWD/$1" "$1/bin/activate" || [[ ! -x "$1/bin/python$version" ]]; then
        run_uv venv --quiet --clear --seed --python "${PYTHON:-$version}" "$1"
    fi
}

# Usage: install_packages DIRECTORY ARGUMENT... Without bytecode, the first run would compile torch and Ray.
install_packages() {
    run_uv pip install --quiet --compile-bytecode --python "$1" --constraints constraints.txt "${@:2}" >&2
}
