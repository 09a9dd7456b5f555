// Requests, and the token that they may need. The page's scripts are joined into one module, this one first.

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);
let token = sessionStorage.getItem("aspectd-token");

/** The server has answered, and said no. */
class Refusal extends Error {}

/** @type {(path: string, options?: RequestInit) => Promise<Response>} */
async function call(path, options) {
  const sent = token;
  const headers = { "Content-Type": "application/json", ...(sent && { Authorization: `Bearer ${sent}` }) };
  const response = await fetch(path, { ...options, headers });
  if (sent === token) {
    const [isLocked, wasLocked] = [response.status === 401, !byId("login").hidden];
    byId("login").hidden = !isLocked;
    document.body.classList.toggle("locked", isLocked);
    if (isLocked && !wasLocked) byId("token").focus();
    byId("wrong-token").textContent = isLocked && token ? "That is not the token." : "";
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const { status } = response;
  throw Object.assign(new Refusal(body?.error?.message ?? `the status was ${status}`), { status });
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  token = byId("token").value;
  sessionStorage.setItem("aspectd-token", token);
  dispatchEvent(new Event("token"));
};
