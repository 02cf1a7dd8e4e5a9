! The physics of columns of air.
subroutine condense(rain, vapour, warmth, columns, levels)
  implicit none
  integer, intent(in) :: columns, levels
  real(8), intent(in) :: vapour(columns, levels), warmth(columns, levels)
  real(8), intent(out) :: rain(columns)
  real(8) :: most
  integer :: i, k
  rain = 0
  do k = 1, levels
    do i = 1, columns
      most = 0.2d0 + warmth(i, k) * (0.3d0 + 0.4d0 * warmth(i, k))
      if (vapour(i, k) > most) rain(i) = rain(i) + (vapour(i, k) - most) / (1 + most)
    end do
  end do
end subroutine

subroutine radiate(flux, cloud, warmth, columns, levels)
  implicit none
  integer, intent(in) :: columns, levels
  real(8), intent(in) :: cloud(columns, levels), warmth(columns, levels)
  real(8), intent(out) :: flux(columns, levels)
  integer :: i, k
  do i = 1, columns
    flux(i, 1) = 1
    do k = 2, levels
      flux(i, k) = flux(i, k - 1) * (1 - cloud(i, k)) + cloud(i, k) * warmth(i, k)**4
    end do
  end do
end subroutine

subroutine vorticity(spin, u, v, n, m)
  implicit none
  integer, intent(in) :: n, m
  real(8), intent(in) :: u(n, m), v(n, m)
  real(8), intent(inout) :: spin(n, m)
  spin(2:n-1, 2:m-1) = (v(3:n, 2:m-1) - v(1:n-2, 2:m-1) - u(2:n-1, 3:m) + u(2:n-1, 1:m-2)) / 2
end subroutine

subroutine find_cloud_base(base, vapour, columns, levels)
  implicit none
  integer, intent(in) :: columns, levels
  real(8), intent(in) :: vapour(columns, levels)
  real(8), intent(out) :: base(columns)
  integer :: i, k
  do i = 1, columns
    do k = 1, levels - 1
      if (vapour(i, k) + vapour(i, k + 1) > 1.7d0) exit
    end do
    base(i) = k + maxval(vapour(i, 1:k))
  end do
end subroutine

program weather
  implicit none
  integer, volatile :: columns = 300, levels = 48
  real(8) :: a(14400), b(14400), field(14400, 2) = 0, ground(300, 2)
  procedure(), pointer :: hidden
  external :: condense, radiate, vorticity, find_cloud_base
  integer :: round, i
  call fill(a, 1)
  call fill(b, 2)
  do round = 1, 4
    call hide(condense)
    do i = 1, calls(170); call hidden(ground(:, 1), a, b, columns, levels); end do
    call hide(radiate)
    do i = 1, calls(76); call hidden(field(:, 1), a, b, columns, levels); end do
    call hide(vorticity)
    do i = 1, calls(520); call hidden(field(:, 2), a, b, columns, levels); end do
    call hide(find_cloud_base)
    do i = 1, calls(460); call hidden(ground(:, 2), a, columns, levels); end do
  end do
  print *, sum(ground(:, 1)), sum(field(:, 1)), sum(field(:, 2)), sum(ground(:, 2))
  include "corpus.inc"
end program
