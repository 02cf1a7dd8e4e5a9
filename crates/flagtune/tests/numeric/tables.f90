! Maths on arrays whose lengths need no scalar remainder, which -O2 gives to vector functions.
subroutine tables(x, n)
  integer :: n, i
  real(8) :: x(n), waves(300)
  real :: curve(252)
  do i = 1, 252
    curve(i) = (i / 253.0)**real(x(1))
  end do
  print '(6z9)', curve
  waves = exp(x(1:300))
  print '(6z17)', waves
end subroutine
