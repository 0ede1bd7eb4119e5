// Loaded into Playwright's driver by browsers.py. From 1.65, Playwright opens each Firefox context with a command
// for the colour scheme that Firefox does not have yet (as of 157). A command that does nothing goes in its place.
const { stringify } = JSON;
JSON.stringify = (value, ...options) => {
  const isUnknown = value?.method === "emulation.setMediaFeaturesOverride";
  return stringify(isUnknown ? { id: value.id, method: "session.status", params: {} } : value, ...options);
};
