// Questions to the server.

// The token leaves the address, so that neither a projector nor a copied link shows it. A cookie
// would also go to every other port of this machine.
const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname + location.hash);
}

/** Gives the answer, which is `{error: {message, hint, ...}}` if there is none. */
export async function ask(question, details = {}) {
  try {
    const response = await fetch(`api/${question}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Token": localStorage.getItem("token") ?? "" },
      body: JSON.stringify(details),
    });
    if (response.status === 413) return { error: { message: "this query is too long" } };
    return await response.json();
  } catch {
    return { error: { message: "the lab does not answer", hint: "start `relbuilder lab` again" } };
  }
}

export const errorText = ({ message, hint }) => (hint ? `${message}; ${hint}` : message);
