-- A mix of calls, arithmetic, tables and strings.
local function paths(rows, columns)
  if rows == 0 or columns == 0 then return 1 end
  return paths(rows - 1, columns) + paths(rows, columns - 1)
end

local function primes_below(limit)
  local composite, count = {}, 0
  for n = 1, limit do composite[n] = false end
  for n = 2, limit do
    if not composite[n] then
      count = count + 1
      for multiple = n * n, limit, n do composite[multiple] = true end
    end
  end
  return count
end

local function bounce(steps)
  local ball = {x = 0.5, y = 0.25, dx = 0.013, dy = 0.007}
  for _ = 1, steps do
    ball.x, ball.y = ball.x + ball.dx, ball.y + ball.dy
    if ball.x < 0 or ball.x > 1 then ball.dx = -ball.dx end
    if ball.y < 0 or ball.y > 1 then ball.dy = -ball.dy end
  end
  return ball.x + ball.y
end

local function digits(count)
  local parts = {}
  for n = 1, count do parts[n] = tostring(n * 7919 % 10007) end
  return select(2, table.concat(parts):gsub("7", "7"))
end

print(paths(10, 11), primes_below(300000), bounce(600000), digits(20000))
