! Complex products, which GCC's vectoriser fuses even when told not to contract.
subroutine complexes(x, n)
  integer :: n, i
  real(8) :: x(n)
  complex(8) :: waves(300), turn
  turn = 1
  do i = 1, 20
    turn = turn * (0.6d0, 0.79d0)
  end do
  waves = cmplx(x(1:300), x(2:301), 8)
  waves = waves * waves(300:1:-1)
  print '(2z17)', turn, waves(1:300:30), waves(7) / turn
end subroutine
