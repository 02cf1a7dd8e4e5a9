// What calls.c and division.c cannot see without link-time optimisation.
const unsigned long modulus = 1 << 30;

unsigned mix(unsigned a, unsigned b, unsigned c, unsigned d) {
    return (a << c) + (b >> d) + c * d;
}
