# Runs a compile without the flags between the marks, if it is one that is left alone.
leave_if_held() {
    is_marked='' is_named=''
    for word; do
        shift
        case $word in
            @BEGIN@) is_marked=yes ;;
            @END@) is_marked= ;;
            @HELD@) is_named=yes ;;
            *) [ "$is_marked" ] || set -- "$@" "$word" ;;
        esac
    done
    [ "$is_named" ] && exec "$@"
    if_held exec "$source" "$@"
}

# CMake ends a compile of C or C++ with `-c SOURCE`.
for source; do :; done
case $* in *@BEGIN@*) leave_if_held "$@" ;; esac
compile "$source" "$@"
