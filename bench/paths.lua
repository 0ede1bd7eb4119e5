-- Requests for wrk, drawn from a file with a path on each line, and for a POST a tab and the body.
-- A second argument takes them in order.
--
--   wrk -t1 -c64 -d5s -s bench/paths.lua http://127.0.0.1:8080 -- paths.txt

local requests, turn = {}, nil

function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("^(.-)\t(.*)$")
    requests[#requests + 1] = wrk.format(body and "POST" or "GET", path or line, nil, body)
  end
  turn = args[2] and 0
end

function request()
  turn = turn and turn % #requests + 1
  return requests[turn or math.random(#requests)]
end

function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  print(('{"per_second": %.0f, "failed": %d, "p99_ms": %.1f}'):format(
    summary.requests / summary.duration * 1e6, failed, latency:percentile(99) / 1e3))
end
