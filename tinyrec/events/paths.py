"""The routes' names, which a mixer knows before it imports what answers them."""

EVENTS = "/api/v1/events"

COLLECT = f"POST {EVENTS}"
REPORTS = "/api/v1/reports"
LIVE = "/api/v1/reports/live"
EXPERIMENT = "/api/v1/experiments/{name}"
PIPELINE = "/admin/v1/events"
TRACKER = "/tracker.js"
ROUTES = (COLLECT, REPORTS, LIVE, EXPERIMENT, PIPELINE, TRACKER)
