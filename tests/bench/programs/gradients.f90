! Conjugate gradients on a five-point Laplacian: a workload for timing the translator.
program gradients
  implicit none
  integer, parameter :: n = 100
  real(8) :: x(n, n), r(n, n), q(n, n), p(0:n + 1, 0:n + 1), alpha, rho, previous
  integer :: solve, step

  do solve = 1, 500
    x = 0
    r = solve
    p = 0
    p(1:n, 1:n) = r
    rho = sum(r * r)
    do step = 1, 100
      q = 4 * p(1:n, 1:n) - p(0:n - 1, 1:n) - p(2:, 1:n) - p(1:n, 0:n - 1) - p(1:n, 2:)
      alpha = rho / sum(p(1:n, 1:n) * q)
      x = x + alpha * p(1:n, 1:n)
      r = r - alpha * q
      previous = rho
      rho = sum(r * r)
      p(1:n, 1:n) = r + rho / previous * p(1:n, 1:n)
    end do
  end do
  print *, x(n / 2, n / 2)
end program gradients
