// Requests relative to the page, whose path holds the server's token.

/** Return the response, or throw an error with the server's message.
 * @param {string} url
 * @param {RequestInit} [options]
 * @returns {Promise<Response>} */
export async function fetchResource(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server is not reachable. Earlier corrections are on disk.");
  });
  if (response.ok) return response;
  const retrySeconds = Number(response.headers.get("Retry-After"));
  if (retrySeconds && !options) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * retrySeconds));
    return fetchResource(url);
  }
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The request for ${url} failed with status ${response.status}.`);
}

/** @param {string} url
 * @param {RequestInit} [options] */
export async function fetchJson(url, options) {
  return (await fetchResource(url, options)).json();
}
