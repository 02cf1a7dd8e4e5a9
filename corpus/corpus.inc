! What the Fortran training programs share. It goes at the end of the main program.
contains
  ! Seeded values from 0 to 1.
  subroutine fill(values, seed)
    real(8), intent(out) :: values(:)
    integer, intent(in) :: seed
    integer(8) :: state
    integer :: at
    state = seed
    do at = 1, size(values)
      state = mod(state * 48271, 2147483647_8)
      values(at) = state / 2147483647d0
    end do
  end subroutine

  ! As in corpus.h, the first round calls each routine only once.
  integer function calls(times)
    integer, intent(in) :: times
    calls = merge(1, times, round == 1)
  end function

  ! Points `hidden` at a routine in a way that keeps it from being inlined or cloned.
  subroutine hide(routine)
    use iso_c_binding
    external :: routine
    type(c_funptr), volatile :: address
    address = c_funloc(routine)
    call c_f_procpointer(address, hidden)
  end subroutine
