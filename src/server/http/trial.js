// Marks the opinions of a review that the reader types. Its text only ever becomes text nodes.

/** @typedef {{term: string, polarity: "positive" | "negative" | "neutral", confidence: number, category: ?string}} Aspect */

const SIGNS = { positive: "+", negative: "−", neutral: "=" };
let latestRequest = 0;
/** What the reader had typed before an example took its place. */
let ownText = "";

/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {(aspect: Aspect) => string} */
const details = ({ confidence, category }) => `${Math.round(confidence * 100)}% sure${category ? ` · ${category}` : ""}`;

/** @type {(aspect: Aspect) => HTMLElement} */
function mark(aspect) {
  const sign = make("span", { className: "sign", role: "img", ariaLabel: aspect.polarity }, SIGNS[aspect.polarity]);
  return make("mark", { className: aspect.polarity, title: `${aspect.polarity}, ${details(aspect)}` }, aspect.term, sign);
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
  byId("result").replaceChildren(make("p", { className: "note" }, "Analysing…"));
  [byId("result").ariaBusy, byId("problem").textContent] = ["true", ""];
  try {
    result = showAnalysis(text, await (await call("v1/analyze", { method: "POST", body: JSON.stringify({ text }) })).json());
  } catch (error) {
    problem = `The review was not analysed: ${error.message}`;
  }
  if (request !== latestRequest) return;
  byId("result").replaceChildren(...result);
  [byId("result").ariaBusy, byId("problem").textContent] = ["false", problem];
}

byId("try").onsubmit = (event) => {
  event.preventDefault();
  analyse();
};
byId("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("try").requestSubmit();
};
const examples = [...document.querySelectorAll("button[lang]")];
for (const example of examples) {
  example.onclick = () => {
    const typed = byId("text").value;
    if (typed && !examples.some(({ value }) => value === typed)) ownText = typed;
    [byId("text").value, byId("own-text").hidden] = [example.value, !ownText];
    analyse();
  };
}
byId("own-text").onclick = () => {
  [byId("text").value, byId("own-text").hidden, ownText] = [ownText, true, ""];
  byId("text").focus();
  analyse();
};
