// Shows the view that the address names, and keeps it current. The server writes and escapes its markup.

const POLL_MS = 2000;
const PATIENCE_MS = 5000;
/** A few seconds' worth of events is no news. */
const FAR_BEHIND = 2000;

const view = byId("view");
/** The markup that each part was made from. @type {WeakMap<Element, string>} */
const sources = new WeakMap();
let [shownQuery, shownRevision, knownRevision] = [null, null, null];
/** Why the view on the screen could not be refreshed. */
let viewProblem = "";
let [latestView, nextRefresh, isPaused, heardAt] = [0, 0, false, null];

/** Replaces the parts that differ, and keeps folds and the focus. @type {(markup: string, spareForms: boolean) => boolean} */
function render(markup, spareForms) {
  const template = Object.assign(document.createElement("template"), { innerHTML: markup });
  const [parts, focused] = [[...template.content.children], document.activeElement];
  const isInUse = (part) => part.querySelector(".correct[open]") || part.dataset.edited || (part.contains(focused) && focused.form);
  let isWhole = true;
  for (const old of [...view.children]) if (!parts.some((part) => part.id === old.id)) old.remove();
  parts.forEach((part, index) => {
    const old = view.children.namedItem(part.id);
    sources.set(part, part.outerHTML);
    if (!old) return view.insertBefore(part, view.children[index] ?? null);
    if (sources.get(old) === sources.get(part) && (spareForms || !old.dataset.edited)) return;
    if (spareForms && isInUse(old)) return (isWhole = old.id === "filters" && isWhole);
    const opened = [...old.querySelectorAll("details[open]:not(.correct)")].map(({ id }) => id);
    const place = [...old.querySelectorAll("a, button, input, select, summary")].indexOf(focused);
    old.replaceWith(part);
    opened.forEach((id) => byId(id)?.setAttribute("open", ""));
    const fold = focused.closest("details")?.id;
    const twin = fold?.startsWith("correct") ? byId(fold)?.firstChild : part.querySelectorAll("a, button, input, select, summary")[place];
    if (place >= 0) twin?.focus({ preventScroll: true });
  });
  return isWhole;
}

/** `isOwn` is false for a refresh that the reader did not ask for. @type {(isOwn: boolean) => Promise<void>} */
async function show(isOwn) {
  const [query, revision, request, started] = [location.hash.slice(1), knownRevision, ++latestView, performance.now()];
  view.ariaBusy = String(isOwn);
  nextRefresh = Infinity;
  let markup = null;
  let failure = null;
  try {
    markup = await (await call(`view?${query}`)).text();
  } catch (error) {
    failure = error;
  }
  if (request !== latestView) return;
  view.ariaBusy = "false";
  // A large store is asked less often.
  nextRefresh = performance.now() + 4 * (performance.now() - started);
  if (failure) {
    // A wrong question stays wrong, so only other failures are tried again.
    shownRevision = failure.status === 400 ? revision : null;
    viewProblem = query === shownQuery ? failure.message : "";
    if (query === shownQuery || !byId("login").hidden || (!isOwn && byId("failure"))) return;
    // Figures of another question must not pass for those of this one.
    const back = Object.assign(document.createElement("a"), { href: "#", textContent: "Show all reviews." });
    const message = Object.assign(document.createElement("p"), { id: "failure", className: "problem wide", role: "alert" });
    message.append(`This view cannot be shown: ${failure.message}. `, back);
    view.querySelectorAll(":scope > :not(#filters)").forEach((part) => part.remove());
    view.append(message);
    shownQuery = null;
    return;
  }
  [shownRevision, viewProblem] = [render(markup, !isOwn) ? revision : null, ""];
  const hasLostFocus = document.activeElement === document.body;
  const isElsewhere = query !== shownQuery && !document.activeElement.closest("#filters");
  if (isOwn && shownQuery !== null && (hasLostFocus || isElsewhere)) {
    const heading = view.querySelector("h2");
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
    if (isElsewhere) scrollTo(0, 0);
  }
  shownQuery = query;
}

/** @type {() => Promise<void>} */
async function poll() {
  let warning = "";
  try {
    const status = await (await call("v1/status", { signal: AbortSignal.timeout(PATIENCE_MS) })).json();
    [heardAt, knownRevision] = [new Date(), status.revision];
    byId("trial").hidden = !status.analyzes;
    if (viewProblem) warning = `aspectd cannot update these figures: ${viewProblem}`;
    else if (status.problem) warning = `New reviews are not arriving: ${status.problem}`;
    else if (status.behind > FAR_BEHIND) warning = `Catching up: ${status.behind.toLocaleString("en")} events are not counted yet.`;
    const isDue = !isPaused && knownRevision !== shownRevision && performance.now() >= nextRefresh;
    if (isDue) show(false);
  } catch (error) {
    const cause = error instanceof Refusal ? `cannot answer: ${error.message}` : "does not answer";
    if (byId("login").hidden) warning = `aspectd ${cause}.${heardAt ? ` These figures are from ${heardAt.toLocaleTimeString()}.` : ""}`;
  }
  if (byId("warning").textContent !== warning) byId("warning").textContent = warning;
  view.classList.toggle("stale", warning.startsWith("aspectd"));
}

/** @type {(form: HTMLFormElement) => void} */
function applyFilters(form) {
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim())));
  if (query === location.hash.slice(1)) show(true);
  else location.hash = query;
}

/** @type {(form: HTMLFormElement, isUndo: boolean) => Promise<void>} */
async function correct(form, isUndo) {
  const { polarity, category } = form.elements;
  const correction = JSON.parse(form.dataset.correction ?? "{}");
  if (!polarity.selectedOptions[0].defaultSelected) {
    correction.removed = polarity.value === "removed";
    if (!correction.removed) correction.polarity = polarity.value;
  }
  if (category.value.trim() !== category.defaultValue) correction.category = category.value.trim() || "none";
  if (!isUndo && !Object.keys(correction).length) return void (form.querySelector(".problem").textContent = "Nothing is changed.");
  const { review, event, mention } = form.dataset;
  const request = { review: Number(review), event_id: event, mention: Number(mention), correction: isUndo ? null : correction };
  try {
    const receipt = await (await call("v1/corrections", { method: "POST", body: JSON.stringify(request) })).json();
    const learnt = receipt.for_retraining ? "and retraining will read it" : "but without output.quotes, retraining cannot use it";
    byId("notice").textContent = isUndo ? "The correction is taken back." : `Saved. The answers have it now, ${learnt}. `;
    // The review may be about to leave this list, and its own button with it.
    const undo = Object.assign(document.createElement("button"), { textContent: "Take it back", onclick: () => correct(form, true) });
    if (!isUndo) byId("notice").append(undo);
    form.parentElement.open = false;
    form.previousSibling.focus();
    await show(true);
  } catch (error) {
    form.querySelector(".problem").textContent = `Not saved: ${error.message}`;
  }
}

/** @type {() => Promise<void>} */
async function download() {
  try {
    const href = URL.createObjectURL(await (await call(`v1/report.csv?${location.hash.slice(1)}`)).blob());
    Object.assign(document.createElement("a"), { href, download: "complaints.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    byId("notice").textContent = `The file was not made: ${error.message}`;
  }
}

view.onsubmit = (event) => {
  event.preventDefault();
  if (event.target.id === "filters") applyFilters(event.target);
  else correct(event.target, event.submitter?.name === "undo");
};
view.oninput = ({ target }) => {
  if (target.form?.id === "filters") target.form.dataset.edited = "true";
};
// A date changes with each digit that is typed, so dates and words wait for Enter or the button.
view.onchange = ({ target }) => {
  if (target.form?.id === "filters" && ["select-one", "checkbox"].includes(target.type)) applyFilters(target.form);
};
view.onclick = ({ target }) => {
  if (target.id === "download") download();
};
byId("pause").onclick = () => {
  isPaused = !isPaused;
  byId("pause").textContent = isPaused ? "Paused. Resume" : "Pause updates";
};
addEventListener("hashchange", () => {
  byId("notice").textContent = "";
  show(true);
});
addEventListener("token", () => poll().then(() => show(true)));

(async () => {
  for (await poll(); ; ) {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    if (!document.hidden && byId("login").hidden) await poll();
  }
})();
