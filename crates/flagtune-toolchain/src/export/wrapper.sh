# Everything below is the same for every answer.

# Keeps $forced to the language that -x has set, as a loop comes to $word after $option.
follow_language() {
    case $option:$word in
        -x:none | :-xnone) forced= ;;
        -x:*) forced=$word ;;
        :-x?*) forced=${word#-x} ;;
    esac
}

is_source() {
    case $1 in
        -?* | @* | /dev/null) return 1 ;;
        - | *.[cCfFsSi] | *.cc | *.cp | *.cpp | *.CPP | *.cxx | *.c++ | *.ii | *.sx) ;;
        *.cppm | *.ccm | *.cxxm | *.c++m | *.ixx | *.pcm) ;;
        *.[fF]9[05] | *.[fF]0[38] | *.for | *.FOR | *.ftn | *.FTN | *.fpp | *.FPP) ;;
        *) [ "$forced" ] ;;
    esac
}

is_input() {
    case $1 in
        -?*) return 1 ;;
        @* | *.o | *.lo | *.obj | *.a | *.so | *.so.*) ;;
        *) is_source "$1" ;;
    esac
}

# A compiler hands the linker any file whose suffix it does not know, such as a.sho.
is_other_object() {
    case $1 in -* | *.[hH] | *.hh | *.hp | *.hpp | *.hxx | *.h++ | *.HPP | *.tcc) return 1 ;; esac
    [ -f "$1" ]
}

takes_value() {
    case $1 in
        @TAKES_VALUE@) ;;
        *) return 1 ;;
    esac
}

is_compiler() {
    case " $names " in *" ${1##*/} "*) ;; *) return 1 ;; esac
}

# Runs a build in which the compilers' names lead to this script.
build() {
    mkdir -p "$here/.flagtune-bin" || exit
    [ -e "$here/.flagtune-bin/.gitignore" ] || echo '*' > "$here/.flagtune-bin/.gitignore"
    for name in $names; do
        if command -v "$name" >/dev/null && ! [ "$here/.flagtune-bin/$name" -ef "$self" ]; then
            ln -sf "$self" "$here/.flagtune-bin/$name" || exit
        fi
    done
    case $here in *:*) take_alias || exit ;; esac
    prepare_build
    export PATH="$here/.flagtune-bin:$PATH"
    before_build "$@"
    exec "$@"
}

# PATH cannot hold a colon, so this sets $here to a link that is in a folder of the user's own.
take_alias() {
    case ${TMPDIR:-:} in *:*) alias=/tmp ;; *) alias=$TMPDIR ;; esac
    alias=$alias/flagtune-links-$(id -u)
    mkdir -p -m 700 "$alias" || return
    if [ -L "$alias" ] || ! [ -O "$alias" ]; then
        echo "flagtune: $alias belongs to another user: set TMPDIR to a folder of your own" >&2
        return 1
    fi
    alias=$alias/$(printf %s "$here" | cksum | tr ' ' -)
    [ "$alias" -ef "$here" ] || ln -sfn "$here" "$alias" || return
    here=$alias
}

# Reads a command line into $sources (a count), $source, $inputs, $output, $links and $split.
# $is_plain says that it has no input but sources that are left alone.
survey() {
    sources=0 source='' inputs='' output='' links=yes split='' is_plain=yes option='' forced=''
    for word; do
        follow_language
        case $forced in *-header) links= ;; esac
        case $word in -L*) is_plain= ;; esac
        if [ "$option" ]; then
            [ "$option" = -o ] && output=$word
            option=
        elif takes_value "$word"; then
            option=$word
        elif is_source "$word"; then
            sources=$((sources + 1)) source=$word inputs=yes
            own_flags "$word"
            own_passes "$word"
            if if_held true "$word" "$@"; then split=yes; else is_plain=; fi
            [ "$own$passes" ] && split=yes is_plain=
        elif is_input "$word" || is_other_object "$word"; then
            inputs=yes is_plain=
        else
            case $word in -c | -E | -S | -M | -MM | -fsyntax-only | --precompile) links= ;; esac
        fi
    done
}

# Runs a command for the source $1 with the flags that are due to it, and ends the script.
tune() {
    if_held exec "$@"
    own_flags "$1"
    eval "compile \"\$@\" $flags $own"
}

# Runs the command for the source $1 alone, with the further words $2.
compile_alone() (
    only=$1 more=$2 option='' forced=''
    shift 2
    for word; do
        shift
        follow_language
        if [ "$option" ]; then
            last=$option option=
            [ "$last" = -o ] && continue
        elif takes_value "$word"; then
            option=$word
            [ "$word" = -o ] && continue
        elif is_input "$word" && [ "$word" != "$only" ]; then
            case $word in @*) ;; *) continue ;; esac
        fi
        set -- "$@" "$word"
    done
    eval "tune \"\$only\" \"\$compiler\" \"\$@\" $more"
)

# One command cannot give its sources different flags, so each is compiled first.
compile_apart() {
    count=0 option='' forced='' stem=${output:-a.out}.flagtune
    for word; do
        follow_language
        if [ "$option" ]; then
            option=
        elif takes_value "$word"; then
            option=$word
        elif is_source "$word"; then
            count=$((count + 1))
            compile_alone "$word" "${links:+-c -o \"\$stem\$count.o\"}" "$@" || return
        fi
    done
    [ "$links" ] || return 0
    count=0 forced=''
    for word; do
        shift
        follow_language
        if [ "$option" ]; then
            option=
        elif takes_value "$word"; then
            option=$word
        elif is_source "$word"; then
            count=$((count + 1)) && word=$stem$count.o
            [ "$forced" ] && set -- "$@" -x none
        fi
        set -- "$@" "$word"
    done
    eval "\"\$compiler\" \"\$@\" $flags"
}

case $0 in /*) self=$0 ;; *) self=$PWD/$0 ;; esac
here=${self%/*} forced=''
here=${here%/.flagtune-bin}
find_root

if is_compiler "$0" && [ "${self%/*}" != "$here" ]; then
    compiler=${0##*/}
elif is_compiler "${1-}"; then
    compiler=$1
    shift
elif ! is_input "${1-}" && command -v -- "${1-}" >/dev/null; then
    build "$@"
else
    compiler=
fi

is_in_project || FLAGTUNE_APPLIED=1 replace=''
survey "$@"
case ${compiler##*/}:$source in
    *++*:* | *cxx*:* | :*.cc | :*.cpp | :*.cxx | :*.c++ | :*.C) driver=$cxx ;;
    *fort*:* | *f9[05]*:* | *f77*:* | :*.[fF]*) driver=$fortran ;;
    :) driver=$linker ;;
    *) driver=$c ;;
esac
if [ -z "$compiler" ] || [ "$replace" ]; then
    compiler=${driver:-$compiler}
fi

rest=$PATH: PATH=
while [ "$rest" ]; do
    [ "${rest%%:*}" -ef "$here/.flagtune-bin" ] || PATH=${PATH:+$PATH:}${rest%%:*}
    rest=${rest#*:}
done

# Questions and configure's trials go through as they are.
case $inputs:${FLAGTUNE_APPLIED-}:$PWD/$* in
    :* | yes:1:* | *conftest.* | */CMakeScratch/* | */CMakeTmp/* | */CompilerId* | *meson-private/*)
        exec "$compiler" "$@" ;;
esac
case "$source:$output: $* " in
    *:/dev/null:* | -::*" -E "*) exec "$compiler" "$@" ;;
esac
[ "$links" ] && before_link "$compiler" "$@"
export FLAGTUNE_APPLIED=1
add_profile
# GCC has to be told of each source's own part of a profile.
case $flags in *-fprofile-generate=* | *-fprofile-use=*) [ "$sources" = 0 ] || split=yes ;; esac

if [ -z "$split" ] || [ "$is_plain" ] || { [ "$sources" = 1 ] && [ -z "$links" ]; }; then
    tune "$source" "$compiler" "$@"
fi
compile_apart "$@"
status=$?
[ "$links" ] && rm -f -- "$stem"[0-9]*.o
exit "$status"
