// Shared by the pages. Text is only ever set as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export const percent = (share) => (share === null ? "—" : `${Math.round(share * 100)}%`);

// Posts `body` if there is one. Throws an Error with the server's own message.
export async function api(path, body, headers = {}) {
  const isJson = body && !(body instanceof FormData);
  const response = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    body: isJson ? JSON.stringify(body) : body,
    headers: isJson ? { "Content-Type": "application/json" } : headers,
  }).catch(() => {
    throw new Error("连不上服务器。 The server cannot be reached.");
  });
  const answer = await response.json().catch(() => ({}));
  const cause = response.status;
  if (!response.ok) throw new Error(answer.error ?? `The server answered ${cause}.`, { cause });
  return answer;
}

// Runs `work`, and shows in `status` that it is under way or why it failed.
export async function attempt(status, waiting, work) {
  status.classList.remove("error");
  status.textContent = waiting;
  try {
    await work();
    status.textContent = "";
  } catch (error) {
    status.classList.add("error");
    status.textContent = error.message;
  }
}
