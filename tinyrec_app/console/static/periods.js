// Days and hours in a chosen time zone. A day is its ISO date.

const HOUR_MS = 3_600_000;
const MOST_DAYS = 400;

export function today(timeZone) {
  return new Intl.DateTimeFormat("sv", { timeZone }).format(Date.now());
}

/** Whether the text is a day that the calendar has, written as 2021-09-30. */
export function isDay(text) {
  return /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)) && addDays(text, 0) === text;
}

export function addDays(day, days) {
  return new Date(Date.parse(day) + days * 24 * HOUR_MS).toISOString().slice(0, 10);
}

/** A report leaves out the periods in which nothing happened, and a chart needs them. `start` is for a file. */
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
    const startOf = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" }).format;
    let hour = Date.parse(rows[0].hour);
    while (dayOf(hour - HOUR_MS) >= from) hour -= HOUR_MS;
    for (; dayOf(hour) < to; hour += HOUR_MS) {
      points.push({ label: format(hour), start: startOf(hour), row: byHour.get(hour) });
    }
    return points;
  }
  const byDay = new Map(rows.map((row) => [row.day.slice(0, 10), row]));
  const days = [...byDay.keys()];
  const [first, end] = [from || days[0], to || addDays(days.at(-1), 1)];
  const point = (day) => ({ label: day, start: day, row: byDay.get(day) });
  if (addDays(first, MOST_DAYS) < end) return days.map(point);
  for (let day = first; day < end; day = addDays(day, 1)) points.push(point(day));
  return points;
}
