! Finite elements on a mesh of triangles.
subroutine element_areas(area, corners, xy, elements)
  implicit none
  integer, intent(in) :: elements, corners(3, elements)
  real(8), intent(in) :: xy(2, *)
  real(8), intent(out) :: area(elements)
  real(8) :: p(2), q(2)
  integer :: e
  do e = 1, elements
    p = xy(:, corners(2, e)) - xy(:, corners(1, e))
    q = xy(:, corners(3, e)) - xy(:, corners(1, e))
    area(e) = abs(p(1) * q(2) - p(2) * q(1)) / 2
  end do
end subroutine

subroutine assemble_loads(load, corners, area, elements)
  implicit none
  integer, intent(in) :: elements, corners(3, elements)
  real(8), intent(in) :: area(elements)
  real(8), intent(inout) :: load(*)
  integer :: e, k
  do e = 1, elements
    do k = 1, 3
      load(corners(k, e)) = load(corners(k, e)) + area(e) / 3
    end do
  end do
end subroutine

subroutine element_stresses(stress, stiffness, strain, elements)
  implicit none
  integer, intent(in) :: elements
  real(8), intent(in) :: stiffness(3, 3), strain(3, elements)
  real(8), intent(out) :: stress(3, elements)
  integer :: e
  do e = 1, elements
    stress(:, e) = matmul(stiffness, strain(:, e))
  end do
end subroutine

subroutine yield_excess(excess, stress, limit, elements)
  implicit none
  integer, intent(in) :: elements
  real(8), intent(in) :: stress(3, elements), limit
  real(8), intent(out) :: excess(elements)
  excess = sqrt(stress(1, :)**2 - stress(1, :) * stress(2, :) + stress(2, :)**2 + 3 * stress(3, :)**2)
  where (excess > limit)
    excess = excess - limit
  elsewhere
    excess = 0
  end where
end subroutine

program elements
  implicit none
  integer, volatile :: n = 3000
  real(8) :: xy(4000), strain(9000), stress(9000), area(3000), excess(3000), load(2000) = 0
  procedure(), pointer :: hidden
  external :: element_areas, assemble_loads, element_stresses, yield_excess
  integer :: corners(9000), round, i
  call fill(xy, 1)
  call fill(strain, 2)
  corners = 1 + int(2000 * strain)
  do round = 1, 4
    call hide(element_areas)
    do i = 1, calls(680); call hidden(area, corners, xy, n); end do
    call hide(assemble_loads)
    do i = 1, calls(730); call hidden(load, corners, area, n); end do
    call hide(element_stresses)
    do i = 1, calls(870); call hidden(stress, xy, strain, n); end do
    call hide(yield_excess)
    do i = 1, calls(340); call hidden(excess, stress, 1.5d0, n); end do
  end do
  print *, sum(area), sum(load), sum(stress), sum(excess)
  include "corpus.inc"
end program
