! Fortran names of each kind, and an OpenMP region.
module physics
contains
  subroutine damp(field, n)
    integer :: n, i
    real(8) :: field(n)
    do i = 1, n
      field(i) = field(i) * 0.5d0 ! damp body
    end do
  end subroutine
end module

subroutine excite(field, n)
  integer :: n, i
  real(8) :: field(n)
  !$omp parallel do num_threads(2)
  do i = 1, n
    field(i) = field(i) + 1
  end do
end subroutine

program waves
  use physics
  real(8) :: field(400)
  field = 1
  call damp(field, 400)
  call excite(field, 400)
  if (field(7) < 0) print *, field
end program
