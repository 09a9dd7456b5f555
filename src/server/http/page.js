// Review text only ever becomes text nodes. Nothing here parses HTML.

/** @typedef {"positive" | "negative" | "neutral"} Polarity */
/** @typedef {{term: string, polarity: Polarity, confidence: number, category: ?string}} Aspect */
/** @typedef {Aspect & {before: string, after: string}} Mention */
/** @typedef {{name: string, counts: Record<Polarity, number>, opinions: string[], quotes: {lang: string, mention: Mention}[]}} Topic */

const SIGNS = { positive: "+", negative: "−", neutral: "=" };
const REFRESH_MS = 2000;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);
let token = sessionStorage.getItem("aspectd-token");
let isPaused = false;
let shownInsights = "";
let latestRequest = 0;
/** Whether each topic is unfolded, where the reader has chosen. @type {Map<string, boolean>} */
const folds = new Map();

/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {(path: string, options?: RequestInit) => Promise<any>} */
async function call(path, options) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...options, headers });
  const isLocked = response.status === 401;
  const wasLocked = !byId("login").hidden;
  byId("login").hidden = !isLocked;
  document.querySelector("main").hidden = isLocked;
  if (isLocked !== wasLocked) byId(isLocked ? "token" : "text").focus();
  byId("wrong-token").textContent = isLocked && token ? "That is not the token." : "";
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

/** @type {(aspect: Aspect) => string} */
const details = ({ confidence, category }) => `${Math.round(confidence * 100)}% sure${category ? ` · ${category}` : ""}`;

/** @type {(aspect: Aspect) => HTMLElement} */
function mark(aspect) {
  const sign = make("span", { className: "sign", role: "img", ariaLabel: aspect.polarity }, SIGNS[aspect.polarity]);
  return make("mark", { className: aspect.polarity, title: `${aspect.polarity}, ${details(aspect)}` }, aspect.term, sign);
}

/** @type {(tag: string, lang: string, mention: Mention) => HTMLElement} */
const quote = (tag, lang, mention) => make(tag, { dir: "auto", lang }, mention.before, mark(mention), mention.after);

/** Mentions that quote the same sentence share a line. @type {(lang: string, mentions: Mention[]) => HTMLElement[]} */
function sentences(lang, mentions) {
  const lines = [];
  mentions.forEach((mention, index) => {
    const earlier = mentions[index - 1];
    const start = earlier && earlier.before + earlier.term;
    if (earlier && mention.before.startsWith(start) && start + earlier.after === mention.before + mention.term + mention.after) {
      lines.at(-1).lastChild.replaceWith(mention.before.slice(start.length), mark(mention), mention.after);
    } else {
      lines.push(quote("p", lang, mention));
    }
  });
  return lines;
}

/** @type {(text: string, unit: string) => (start: number, end?: number) => string} */
function slicer(text, unit) {
  if (unit === "utf16") return (start, end) => text.slice(start, end);
  const parts = unit === "utf8" ? new TextEncoder().encode(text) : Array.from(text);
  return (start, end) => (unit === "utf8" ? new TextDecoder().decode(parts.slice(start, end)) : parts.slice(start, end).join(""));
}

/** @type {(opinions: string[]) => (Node | string)[]} */
const why = (opinions) => (opinions.length ? [": ", make("i", { dir: "auto" }, opinions.join(", "))] : []);

/** @type {(text: string, event: any) => HTMLElement[]} */
function showAnalysis(text, event) {
  const slice = slicer(text, event.offset_unit);
  const marked = make("p", { id: "marked", dir: "auto", lang: event.lang });
  const list = make("ul", { id: "aspects" });
  let shown = 0;
  for (const aspect of [...event.aspects, ...event.implicit].sort((a, b) => a.start - b.start)) {
    if (aspect.start >= shown) {
      marked.append(slice(shown, aspect.start), mark(aspect));
      shown = aspect.end;
    }
    const words = aspect.opinions ? why(aspect.opinions.map(({ term }) => term)) : [" (no target)"];
    const polarity = make("span", {}, `${SIGNS[aspect.polarity]} ${aspect.polarity}`);
    list.append(make("li", { className: aspect.polarity }, make("bdi", {}, aspect.term), ...words, " ", polarity, " ", make("small", {}, details(aspect))));
  }
  marked.append(slice(shown));
  const note = `${event.overall ? `Overall: ${event.overall}.` : "No opinion was found."} Language: ${event.lang}. Model: ${event.model}.`;
  return [marked, list, make("p", {}, make("small", {}, note))];
}

/** @type {() => Promise<void>} */
async function analyse() {
  const [text, request] = [byId("text").value, ++latestRequest];
  let [result, problem] = [[], ""];
  try {
    result = showAnalysis(text, await call("v1/analyze", { method: "POST", body: JSON.stringify({ text }) }));
  } catch (error) {
    problem = `The review was not analysed: ${error.message}`;
  }
  if (request !== latestRequest) return;
  byId("result").replaceChildren(...result);
  byId("problem").textContent = problem;
}

/** @type {(title: string, topics: Topic[], polarity: Polarity) => HTMLElement[]} */
function showTopics(title, topics, polarity) {
  const row = ({ name, counts, opinions, quotes }, rank) => {
    const id = `${polarity} ${title} ${name}`;
    const bar = make("div", { className: "bar" });
    bar.style.width = `${(100 * counts[polarity]) / topics[0].counts[polarity]}%`;
    const count = make("small", {}, make("b", {}, counts[polarity]), ` of ${counts.positive + counts.negative + counts.neutral}`);
    const summary = make("summary", { id }, make("span", {}, make("bdi", {}, name), ...why(opinions)), make("div", {}, bar), count);
    const fold = make("details", { open: folds.get(id) ?? rank === 0 }, summary, ...quotes.map(({ lang, mention }) => quote("blockquote", lang, mention)));
    summary.onclick = () => void folds.set(id, !fold.open);
    return make("li", {}, fold);
  };
  return topics.length ? [make("h3", {}, title), make("ol", { className: "topics" }, ...topics.map(row))] : [];
}

/** @type {(insights: any) => void} */
function showInsights(insights) {
  const focused = document.activeElement;
  for (const [side, polarity] of [["praised", "positive"], ["blamed", "negative"]]) {
    const parts = [...showTopics("Categories", insights[side].categories, polarity), ...showTopics("Terms", insights[side].terms, polarity)];
    byId(side).lastElementChild.replaceChildren(...(parts.length ? parts : [make("p", { className: "note" }, "Nothing yet.")]));
  }
  const row = ({ review_id, lang, mentions }) => {
    const quotes = mentions.length ? sentences(lang, mentions) : [make("p", { className: "note" }, "No aspect.")];
    return make("li", {}, make("small", {}, lang, review_id ? " · " : "", make("bdi", {}, review_id ?? "")), make("div", {}, ...quotes));
  };
  byId("recent").replaceChildren(...insights.recent.map(row));
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
}

/** @type {() => Promise<void>} */
async function refresh() {
  try {
    const insights = await call("v1/insights");
    byId("status").textContent = `What the last ${insights.reviews.toLocaleString("en")} reviews on this replica praise and blame.`;
    const json = JSON.stringify(insights);
    if (json !== shownInsights) showInsights(insights);
    shownInsights = json;
  } catch {
    if (byId("login").hidden) byId("status").textContent = "The daemon does not answer. Trying again.";
  }
}

byId("try").onsubmit = (event) => {
  event.preventDefault();
  analyse();
};
byId("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("try").requestSubmit();
};
for (const example of document.querySelectorAll("button[lang]")) {
  example.onclick = () => {
    byId("text").value = example.value;
    analyse();
  };
}
byId("login").onsubmit = (event) => {
  event.preventDefault();
  token = byId("token").value;
  sessionStorage.setItem("aspectd-token", token);
  refresh();
};
byId("pause").onclick = () => {
  isPaused = !isPaused;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
};

for (let isFirst = true; ; isFirst = false) {
  if (isFirst || (!isPaused && !document.hidden && byId("login").hidden)) await refresh();
  await new Promise((resume) => setTimeout(resume, REFRESH_MS));
}
