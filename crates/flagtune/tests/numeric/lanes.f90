! A sum in vector lanes.
subroutine lanes(x, n)
  integer :: n, i
  real(8) :: x(n), total
  total = 0
  !$omp simd reduction(+:total)
  do i = 1, n
    total = total + x(i) / x(n + 1 - i)
  end do
  print '(z17)', total
end subroutine
