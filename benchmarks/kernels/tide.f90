! Waves from a few raindrops in a basin of uneven depth, on a staggered grid.
!
!     tide SEED
program tide
  implicit none
  integer, parameter :: side = 120, steps = 2500
  real, dimension(0:side + 1, 0:side + 1) :: depth, height, east, north
  character(16) :: word
  integer :: seed, step, i, j

  call get_command_argument(1, word)
  read (word, *) seed
  do j = 0, side + 1
    do i = 0, side + 1
      depth(i, j) = 1 + mod(i * 7 + j * 13 + seed, 29) / 58.0
      height(i, j) = merge(1.0, 0.1, mod(i * 31 + j * 17 + seed * 101, 997) == 0)
    end do
  end do
  east = 0
  north = 0
  do step = 1, steps
    do j = 1, side
      do i = 1, side
        east(i, j) = 0.999 * east(i, j) - 0.2 * depth(i, j) * (height(i + 1, j) - height(i, j))
        north(i, j) = 0.999 * north(i, j) - 0.2 * depth(i, j) * (height(i, j + 1) - height(i, j))
      end do
    end do
    do j = 1, side
      do i = 1, side
        height(i, j) = height(i, j) - 0.2 * (east(i, j) - east(i - 1, j) + north(i, j) - north(i, j - 1))
      end do
    end do
  end do
  print '(es24.16)', sum(dble(height)**2)
end program tide
