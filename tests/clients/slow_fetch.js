// As it ends a page's process, Firefox stops the script that is running. A slow first fetch makes that happen there.
() => {
  const real = fetch;
  window.fetch = (...request) => {
    window.fetch = real;
    for (const end = Date.now() + 3000; Date.now() < end;);
    return real(...request);
  };
};
