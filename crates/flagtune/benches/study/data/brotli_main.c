/* Packs its input with Brotli, unpacks it again, and prints the packed bytes. */
#include <stdio.h>
#include <string.h>

#include "brotli/decode.h"
#include "brotli/encode.h"

static uint8_t text[1 << 20], packed[2 << 20], unpacked[1 << 20];

int main(void)
{
    size_t size = fread(text, 1, sizeof text, stdin), packed_size = sizeof packed;
    if (!BrotliEncoderCompress(7, 20, BROTLI_MODE_TEXT, size, text, &packed_size, packed))
        return 1;
    for (int round = 0; round < 8; round++) {
        size_t room = sizeof unpacked;
        if (!BrotliDecoderDecompress(packed_size, packed, &room, unpacked) || memcmp(text, unpacked, size))
            return 1;
    }
    fwrite(packed, 1, packed_size, stdout);
    return 0;
}
