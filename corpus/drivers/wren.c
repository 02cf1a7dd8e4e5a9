/* Runs a script of calls, lists and maps in the Wren interpreter. */
#include <stdio.h>

#include "wren.h"

static const char script[] = "class Walk {\n"
                             "  static ways(n) { n < 3 ? n : ways(n - 1) + ways(n - 3) }\n"
                             "}\n"
                             "var seen = {}\n"
                             "var trail = []\n"
                             "for (round in 1..45) {\n"
                             "  trail.clear()\n"
                             "  for (i in 0...3000) trail.add(i * round % 701)\n"
                             "  for (place in trail) seen[place] = (seen[place] || 0) + round\n"
                             "  seen[round] = Walk.ways(24)\n"
                             "}\n"
                             "System.print(seen.values.reduce {|sum, each| sum + each })\n";

static void print(WrenVM *vm, const char *text) { fputs(text, stdout); }

int main(void) {
    WrenConfiguration configuration;
    wrenInitConfiguration(&configuration);
    configuration.writeFn = print;
    return wrenInterpret(wrenNewVM(&configuration), script) != WREN_RESULT_SUCCESS;
}
