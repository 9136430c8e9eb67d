// Waiting for things that a newer choice of the user's may make needless.

export function sleep(milliseconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds)).then(() => signal?.throwIfAborted());
}

/** Wraps `task(signal, ...)` so that each call aborts the one before it, whose failure is then of no interest. */
export function latestOnly(task) {
  let running = new AbortController();
  return async (...values) => {
    running.abort();
    const { signal } = (running = new AbortController());
    try {
      return await task(signal, ...values);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  };
}
