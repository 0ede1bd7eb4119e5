-- Random recommendation requests for wrk, and a count of the replies that were any good.
--
--   wrk -t1 -c64 -d30s --latency -s bench/requests.lua http://127.0.0.1:8080 -- items.csv users.txt
--
-- items.csv has a SHOPID,ITEMID on each line, and users.txt a user id. After them may come:
--   rate=N   send N requests a second, at random moments, instead of as many as possible
--   unseen   make one id of each request a new one, which no cache has seen
--   session  ask for strategy=session, which takes the item and the user's stored clicks as the visit
--   recent=N ask for strategy=session, with a visit of N random items and no user

local ffi = require("ffi")
ffi.cdef([[
  typedef struct { long seconds, microseconds; } moment;
  int gettimeofday(moment *, void *);
]])
local moment = ffi.new("moment")
local function now_ms()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.seconds) * 1e3 + tonumber(moment.microseconds) / 1e3
end

-- wrk would report an `assert` as a panic of its own.
local function need(value, problem)
  if not value then
    io.stderr:write("requests.lua: ", problem, "\n")
    os.exit(2)
  end
  return value
end

local function escaped(id)
  return (id:gsub("[^%w._-]", function(byte) return ("%%%02X"):format(byte:byte()) end))
end

local function read_lines(path, as_query)
  local queries = {}
  need(path, "after the URL, give: -- ITEMS_FILE USERS_FILE")
  local text = need(io.open(path)):read("*a"):gsub("^\239\187\191", "")
  for line in text:gmatch("[^\r\n]+") do
    if line:find("%S") then queries[#queries + 1] = as_query(line) end
  end
  need(#queries > 0, path .. " has no ids")
  return queries
end

local threads = {}
function setup(thread)
  threads[#threads + 1] = thread
end

local items, users, unseen, recent, before, after
local clicks, session = {}, false
good, empty, degraded, failed = 0, 0, 0, 0

function init(args)
  math.randomseed(now_ms() * 1e3 % 2 ^ 31)
  items = read_lines(args[1], function(line)
    local shop, item = line:match("^([^,]*),(.+)$")
    need(shop, args[1] .. " has a line that is not SHOPID,ITEMID: " .. line)
    clicks[#clicks + 1] = "&recent=" .. escaped(shop:gsub("[:\\]", "\\%0") .. ":" .. item)
    return "shopid=" .. escaped(shop) .. "&itemid=" .. escaped(item)
  end)
  users = read_lines(args[2], function(line) return "&userid=" .. escaped(line) end)
  before, after = wrk.format("GET", "/api/v1/recommend?"):match("^(GET %S+)(.*)$")

  for index = 3, #args do
    local rate, due = tonumber(args[index]:match("^rate=(%d+)$")), nil
    unseen = unseen or args[index] == "unseen"
    session = session or args[index] == "session"
    recent = recent or tonumber(args[index]:match("^recent=(%d+)$"))
    local known = rate or args[index]:match("^recent=%d+$") or args[index] == "unseen" or args[index] == "session"
    need(known, args[index] .. " is unknown; wrk's options go before --")
    if rate then
      -- The moments are a Poisson process for each thread, whatever the replies take.
      function delay()
        due = (due or now_ms()) - math.log(1 - math.random()) * 1e3 / rate
        return math.max(0, due - now_ms())
      end
    end
  end
end

function request()
  if recent then
    local visit = {}
    for place = 1, recent do visit[place] = clicks[math.random(#clicks)] end
    return before .. "strategy=session" .. table.concat(visit) .. after
  end
  local item, user = items[math.random(#items)], users[math.random(#users)]
  if unseen then
    local suffix = ("-%x"):format(math.random(2 ^ 50))
    if math.random(2) == 1 then item = item .. suffix else user = user .. suffix end
  end
  return before .. item .. user .. (session and "&strategy=session" or "") .. after
end

function response(status, _, body)
  if status ~= 200 then failed = failed + 1
  elseif body:sub(-14) ~= '"degraded":[]}' then degraded = degraded + 1
  elseif body:sub(1, 11) ~= '{"items":[{' then empty = empty + 1
  else good = good + 1 end
end

function done(summary, latency)
  local function total(name)
    local sum = 0
    for _, thread in ipairs(threads) do sum = sum + thread:get(name) end
    return sum
  end
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  print(('{"good_per_second": %.0f, "empty": %d, "degraded": %d, "failed": %d, '
    .. '"p50_ms": %.1f, "p90_ms": %.1f, "p99_ms": %.1f}'):format(
    total("good") / summary.duration * 1e6, total("empty"), total("degraded"), total("failed") + lost,
    latency:percentile(50) / 1e3, latency:percentile(90) / 1e3, latency:percentile(99) / 1e3))
end
