// Questions to the server.

/** Gives the answer, which is `{error: {message, hint, ...}}` if there is none. */
export async function ask(question, details = {}) {
  try {
    const response = await fetch(`api/${question}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(details),
    });
    if (response.status === 413) return { error: { message: "this query is too long" } };
    return await response.json();
  } catch {
    return { error: { message: "the lab does not answer", hint: "start `relbuilder lab` again" } };
  }
}

export const errorText = ({ message, hint }) => (hint ? `${message}; ${hint}` : message);
