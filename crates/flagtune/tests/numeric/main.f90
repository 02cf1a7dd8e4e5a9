! Intrinsics on arrays, which keep their order under every safe option.
program main
  integer :: i, tally
  real(8) :: x(301), small(6, 6), large(40, 40)
  x = [(1.1d0 + sqrt(real(i + command_argument_count(), 8)) / 7, i = 1, 301)]
  tally = 0
  !$omp simd reduction(+:tally)
  do i = 1, 301
    tally = tally + int(100 * x(i))
  end do
  small = reshape(x(1:36), [6, 6])
  large = reshape(x, [40, 40], x)
  small = matmul(small, transpose(small))
  large = matmul(large, large)
  print '(6z17)', sum(x), dot_product(x, x), norm2(x), product(x(1:50)), small(2, 5), sum(large)
  print *, tally
  call powers(x, 301)
  call lanes(x, 301)
  call tables(x, 301)
  call ragged(x, 301)
  call complexes(x, 301)
end program
