! Prices options on a binomial lattice, stepping back from expiry one layer at a time.
program lattice
  implicit none
  integer, parameter :: dp = kind(1.0d0), steps = 1500, strikes = 100
  real(dp), parameter :: up = 1.006_dp, chance = 0.4998_dp, discount = 0.99997_dp
  real(dp) :: price(0:steps), worth(0:steps), strike, total
  integer :: option, layer, node

  total = 0
  do option = 1, strikes
    strike = 60 + 0.8_dp * option
    price(0) = 100 / up**steps
    do node = 1, steps
      price(node) = price(node - 1) * up * up
    end do
    worth = max(strike - price, 1.0e-9_dp)
    do layer = steps - 1, 0, -1
      do node = 0, layer
        price(node) = price(node) * up
        worth(node) = max(discount * (chance * worth(node + 1) + (1 - chance) * worth(node)), &
                          strike - price(node))
      end do
    end do
    total = total + worth(0)
  end do
  print '(a, f18.10)', 'total worth:', total
end program lattice
