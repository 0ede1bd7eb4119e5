// Days and hours in a chosen time zone. A day is its ISO date.

const HOUR_MS = 3_600_000;
const MOST_DAYS = 400;

export function today(timeZone) {
  return new Intl.DateTimeFormat("sv", { timeZone }).format(Date.now());
}

export function addDays(day, days) {
  return new Date(Date.parse(day) + days * 24 * HOUR_MS).toISOString().slice(0, 10);
}

/** A report leaves out the periods in which nothing happened, and a chart needs them. */
export function everyPeriod(rows, period, { from, to, timezone: timeZone }) {
  const points = [];
  if (period === "hour") {
    const byHour = new Map(rows.map((row) => [Date.parse(row.hour), row]));
    const { format } = new Intl.DateTimeFormat("en-GB", {
      timeZone,
      weekday: "short",
      hour: "2-digit",
      minute: "2-digit",
    });
    const dayOf = new Intl.DateTimeFormat("sv", { timeZone }).format;
    let hour = Date.parse(rows[0].hour);
    while (dayOf(hour - HOUR_MS) >= from) hour -= HOUR_MS;
    for (; dayOf(hour) < to; hour += HOUR_MS) points.push({ label: format(hour), row: byHour.get(hour) });
    return points;
  }
  const byDay = new Map(rows.map((row) => [row.day.slice(0, 10), row]));
  const days = [...byDay.keys()];
  const [first, end] = [from || days[0], to || addDays(days.at(-1), 1)];
  if (addDays(first, MOST_DAYS) < end) return days.map((day) => ({ label: day, row: byDay.get(day) }));
  for (let day = first; day < end; day = addDays(day, 1)) points.push({ label: day, row: byDay.get(day) });
  return points;
}
