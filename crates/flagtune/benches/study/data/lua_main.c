/* Runs one Lua script. */
#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv)
{
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    if (argc != 2 || luaL_dofile(lua, argv[1])) {
        fprintf(stderr, "%s\n", argc != 2 ? "usage: lua SCRIPT" : lua_tostring(lua, -1));
        return 1;
    }
    lua_close(lua);
    return 0;
}
