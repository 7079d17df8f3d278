/**
 * @template {keyof Routes} Route
 * @param {Route} route @param {Record<string, string | number | number[]>} parameters
 * @returns {Promise<Routes[Route]>}
 */
export async function ask(route, parameters = {}) {
  const pairs = Object.entries(parameters).map(([key, value]) => [key, String(value)]);
  const response = await fetch(`${route}?${new URLSearchParams(pairs)}`).catch(() => {
    throw new Error("gpurec view has stopped; start it again and open its new address");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * Runs `job` once at a time. However often it is called meanwhile, it then runs once more.
 * @param {() => Promise<void>} job
 */
export function coalesced(job) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await job();
      }
    } finally {
      running = false;
    }
  };
}
