# Has the Python backend build from clean, in the folder where it built when it was tuned.
prepare_build() {
    rm -rf "$root/@BUILD_FOLDER@" || exit
    export SKBUILD_BUILD_DIR=@BUILD_FOLDER@ DIST_EXTRA_CONFIG="$here/.flagtune-bin/setuptools.cfg"
    printf %s @SETUPTOOLS_SETTINGS@ > "$DIST_EXTRA_CONFIG" || exit
    # Conda names its compilers by their full paths, which would pass this script by.
    if is_on_path "${CC-}"; then CC=${CC##*/}; fi
    if is_on_path "${CXX-}"; then CXX=${CXX##*/}; fi
}

is_on_path() { is_compiler "$1" && [ "$1" -ef "$(command -v "${1##*/}")" ]; }

# Fails in the source distribution of another project, which pip may build as a dependency. In one
# of this project, it moves $root there.
is_in_project() {
    top=$PWD
    until [ -e "$top/PKG-INFO" ] || [ "$top" -ef "$root" ]; do
        [ "$top" ] || return 0
        top=${top%/*}
    done
    [ "$(description "$top")" = "$(description "$root")" ] && root=$top
}

description() { cat "$1/pyproject.toml" "$1/setup.py" 2>/dev/null; }
