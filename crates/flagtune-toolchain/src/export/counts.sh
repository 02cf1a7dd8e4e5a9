phase= object= before= operand= is_compile=;
for word; do
    case $before in -o) object=$word ;; -c) operand=$word ;; esac;
    case $word in
        -c | -S) is_compile=yes ;;
        -fprofile-generate=* | -fprofile-use=*) phase=${word%%=*} profile=${word#*=} ;;
    esac;
    before=$word;
done;
if [ "$phase" ] && [ "$is_compile" ]; then
    # CMake ends a compile of Fortran with the object, and not with the source.
    name=$source; [ "$source" = "$object" ] && name=$operand;
    [ "$object" ] || { object=${name##*/}; object=${object%.*}.o; };
    name=$(realpath -m --relative-to="$root" -- "$name");
    # meson-python builds in a temporary folder, unless it is given one as it was for the training.
    case $name in .mesonpy-*/*) name=@BUILD_FOLDER@/${name#*/} ;; esac;
    object=$(realpath -m --relative-to="$root" -- "$object" | tr / "#");
    counts=$profile/$(printf %s "$name" | tr / "#").counts;
    if [ "$phase" = -fprofile-use ]; then
        if cut -d " " -f 3- "$profile/checksums" 2>/dev/null | grep -qxF -e "$name"; then
            [ "$(ls "$counts" 2>/dev/null)" ] &&
                (cd "$root" && cksum -- "$name") | grep -qxFf - "$profile/checksums" ||
                echo "flagtune: warning: the profile of $name is out of date: tune again" >&2;
            header=$(cut -d " " -f 3- "$profile/headers" 2>/dev/null | (cd "$root" && xargs -rd "\n" cksum -- 2>/dev/null) |
                grep -vxFf "$profile/headers" 2>/dev/null | head -n 1 | cut -d " " -f 3-);
            [ -z "$header" ] ||
                echo "flagtune: warning: $header has changed, so the profile of $name may be out of date: tune again" >&2;
        fi;
        # GCC would warn of every function whose source has moved to another folder.
        [ "${@WARN_VARIABLE@-}" ] || set -- "$@" -Wno-coverage-mismatch;
        if ! [ -f "$counts/for-$object.gcda" ]; then
            set -- "$@" -Wno-coverage-mismatch -Wno-missing-profile;
            first=$(ls "$counts" 2>/dev/null | head -n 1); first=${first#for-};
            [ "$first" ] && object=${first%.gcda};
        fi;
    fi;
    set -- "$@" -fprofile-dir="$counts" -fprofile-prefix-path="$PWD" -dumpdir for- -dumpbase "$object";
fi
