! Minimises a chained Rosenbrock function within bounds, with L-BFGS-B.
program chain
  implicit none
  integer, parameter :: n = 4000, m = 12
  integer :: bounds(n), work_indices(3 * n), saved_integers(44), i
  logical :: saved_flags(4)
  double precision :: x(n), low(n), high(n), f, g(n), saved_reals(29), gap
  double precision, save :: work(2 * m * n + 5 * n + 11 * m * m + 8 * m)
  character(60) :: task, saved_text

  x = [(-1.2d0 + mod(i, 7) * 0.1d0, i = 1, n)]
  low = -2
  high = 2
  bounds = 2
  saved_integers = 0
  task = 'START'
  do while (saved_integers(30) < 150)
    call setulb(n, m, x, low, high, bounds, f, g, 0d0, 0d0, work, work_indices, task, -1, &
                saved_text, saved_flags, saved_integers, saved_reals)
    if (task(1:2) == 'FG') then
      f = 0
      g = 0
      do i = 1, n - 1
        gap = x(i + 1) - x(i)**2
        f = f + 100 * gap**2 + (1 - x(i))**2
        g(i) = g(i) - 400 * x(i) * gap - 2 * (1 - x(i))
        g(i + 1) = 200 * gap
      end do
    else if (task(1:5) /= 'NEW_X') then
      exit
    end if
  end do
  print *, saved_integers(30), f, sum(x)
end program
