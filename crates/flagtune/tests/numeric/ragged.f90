! One loop that -O2 gives to a vector function, and one that only -O3 would.
subroutine ragged(x, n)
  integer :: n
  real(8) :: x(n), even(64), odd(n), few(6)
  even = sin(x(1:64))
  print '(6z17)', even
  odd = sin(3 * x)
  print '(6z17)', odd
  few = sin(7 * x(11:16))
  print '(6z17)', few
end subroutine
