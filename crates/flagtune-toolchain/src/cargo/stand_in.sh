#!/bin/sh
own=$(readlink "$0.real") compiler=@COMPILER@ source= links=yes is_held=
# ccache looks for the compiler on PATH, and would find this script again.
rest=$PATH: PATH=
while [ "$rest" ]; do
    [ "${rest%%:*}" -ef "${0%/*}" ] || PATH=${PATH:+$PATH:}${rest%%:*}
    rest=${rest#*:}
done
case " $* " in
    *flag_check.* | *conftest.* | *" -E "* | *" -nodefaultlibs "*) exec "$own" "$@" ;;
esac
case $PWD in */CMakeScratch/* | */CMakeTmp* | */CompilerId*) exec "$own" "$@" ;; esac
for word; do
    case $word in
        -c | -S) links= ;;
        @ANY_PROCESSOR@) ;;
        @OWN_CHOICES@) is_held=yes ;;
        *.[cC] | *.cc | *.cpp | *.cxx | *.c++) source=$word ;;
    esac
done
if [ "$links" ] || [ -z "$source" ]; then
    # A tool that the build links may have instrumented objects.
    case $links:$FLAGTUNE_TRAIN:" $* " in yes:1:*" -o "*) exec @LINK@ ;; esac
    exec "$own" "$@"
fi
@HOLD@
unit="$CARGO_PKG_NAME's ${source##*/}"
@HELD@
if [ "$is_held" ]; then
@LEVELS@
    exec "$own" "$@"
fi
set -- "$@" @FLAGS@
@PROFILE@
exec "$compiler" "$@"
