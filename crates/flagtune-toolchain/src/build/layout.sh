#!/bin/sh
# Reorders the code of a program that was built with flagtune's recipe:  layout PROGRAM
# It rewrites the file in place. GNU strip would break the result; llvm-strip does not.

# flagtune's own builds are inspected first.
[ "${@NO_LAYOUT@-}" ] && exit 0
here=$(dirname -- "$0")
program=$(readlink -f -- "${1:?name the program}") || exit
grep -q '\.note\.bolt_info' "$program" && exit 0
if ! bolt=$(command -v @BOLT@ || command -v llvm-bolt); then
    echo "flagtune: the layout of $1 needs @BOLT@, which is not installed" >&2
    exit 1
fi

new=$(mktemp -- "$program.XXXXXX") || exit
trap 'rm -f -- "$new"' EXIT

# Code that has changed since the profile was taken keeps its order.
if ! log=$("$bolt" "$program" -o "$new" -data="$here/@PROFILE@" -no-huge-pages \
    -reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold -split-eh \
    -update-debug-sections 2>&1); then
    printf '%s\n' "$log" >&2
    exit 1
fi
printf '%s\n' "$log" | grep 'stale) profile' >&2
chmod --reference="$program" "$new" && mv -f -- "$new" "$program"
