needs_own_passes() {
    case $1 in
        @OWN_PASSES@) echo "flagtune: $unit keeps Clang's own passes, which $1 needs" >&2 ;;
        *) return 1 ;;
    esac
}

# Runs a command that compiles the source $1, with opt in place of Clang's own optimiser.
compile() {
    unit=$1 object='' previous='' stops=''
    shift
    own_passes "$unit"
    [ "$passes" ] || exec "$@"
    for word; do
        case $previous:$word in
            -o:*) object=$word ;;
            -X*:* | -mllvm:*) ;;
            *:-o?*) object=${word#-o} ;;
            *:-c) stops=yes ;;
            *:-E | *:-S | *:-M | *:-MM | *:-fsyntax-only | *:-emit-llvm) exec "$@" ;;
        esac
        needs_own_passes "$word" && exec "$@"
        case $previous:$word in
            *:@*) listing=${word#@} ;;
            *:--config=*) listing=${word#*=} ;;
            --config:*) listing=$word ;;
            *) listing='' ;;
        esac
        for listed in $([ -f "$listing" ] && tr -d "\"'*?[" < "$listing"); do
            needs_own_passes "$listed" && exec "$@"
        done
        previous=$word
    done
    [ "$stops" ] || exec "$@"
    [ "$object" ] || { object=${unit##*/} && object=${object%.*}.o; }
    # A device, such as /dev/null, must not be moved.
    [ -f "$object" ] || ! [ -e "$object" ] || exec "$@"
    opt=$("$@" -print-prog-name=opt) || exit
    if ! command -v "$opt" >/dev/null; then
        echo "flagtune: $unit needs opt: install the LLVM tools that go with this Clang" >&2
        exit 1
    fi

    # The bitcode is written to the object's path, so that a dependency file names the object.
    bitcode=$object.flagtune.bc
    trap 'rm -f -- "$bitcode"' EXIT
    trap 'rm -f -- "$object"; exit 1' HUP INT TERM
    "$@" @NO_PASSES@ @TO_BITCODE@ -o "$object" || exit
    mv -f -- "$object" "$bitcode" || exit
    eval "\"\$opt\" $passes \"\$bitcode\" -o \"\$bitcode\"" || exit
    for word; do
        shift
        if [ "$word" = "$unit" ]; then set -- "$@" -x ir "$bitcode"; else set -- "$@" "$word"; fi
    done
    "$@" @NO_PASSES@ -Qunused-arguments -o "$object"
    exit
}
