! Integer powers, which gfortran writes out as products unless it optimises for size.
subroutine powers(x, n)
  integer :: n, i
  real(8) :: x(n)
  do i = 1, n, 10
    print '(4z17)', x(i)**5, x(i)**7, x(i)**(-6), x(i)**15
  end do
end subroutine
