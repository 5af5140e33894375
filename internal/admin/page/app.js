import { drawDetail } from "./detail.js";
import { byId, number } from "./dom.js";
import { drawChanges, drawHealth, drawServices, drawStatus } from "./overview.js";

// The server searches and pages, so the page holds this much whatever the catalog's size.
const limits = { sources: 12, services: 50, instances: 100, changes: 15 };
const pollMillis = 1000;
const timeoutMillis = 15000;

let listeners = {};
let revision;
// cursors holds the "after" of each page up to the one shown.
let cursors = [""];
let page = { services: [] };

// latest makes a function that fetches and shows, dropping any answer that a later one has overtaken.
function latest(ask, show) {
  let started = 0;
  let shown = 0;
  return async () => {
    const mine = ++started;
    const answer = await ask();
    if (mine < shown) return;
    shown = mine;
    show(answer);
  };
}

async function get(path, query) {
  // The page's own URL may hold credentials, which fetch refuses.
  const url = new URL(`${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMillis) });
  const body = await response.json();
  if (body.error) throw new Error(body.error);
  return body;
}

function selected() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

const loadServices = latest(
  () => get("v1/services", { q: byId("search").value, only: byId("only").value, after: cursors.at(-1), limit: limits.services }),
  (answer) => {
    page = answer;
    if (cursors.length === 1) byId("count").textContent = number(page.total);
    drawServices(page, selected());
    byId("previous").disabled = cursors.length === 1;
    byId("next").disabled = !page.next;
    byId("pager").hidden = cursors.length === 1 && !page.next;
  });

const loadDetail = latest(
  () => (selected() ? get(`v1/services/${encodeURIComponent(selected())}`, { limit: limits.instances }) : null),
  (service) => drawDetail(service, listeners));

const loadChanges = latest(() => get("v1/changes", { limit: limits.changes }), drawChanges);

async function refresh() {
  const status = await get("v1/status", { limit: limits.sources });
  listeners = status.listeners;
  drawStatus(status);
  const unlisted = status.totals.entries - status.entries.length;
  byId("all-sources").hidden = unlisted === 0;
  byId("all-sources").textContent = `Show more (${number(unlisted)} not listed)`;
  const now = `${status.started} ${status.revision}`;
  // Ejections and warm-ups alter shares without changing the catalog.
  await Promise.all([loadDetail(), ...(now === revision ? [] : [loadServices(), loadChanges()])]);
  revision = now;
}

async function attempt(load) {
  try {
    await load();
    byId("offline").hidden = true;
  } catch (error) {
    revision = undefined;
    drawHealth("bad", "No answer");
    byId("offline").textContent = `What is shown may be out of date: ${error.message}`;
    byId("offline").hidden = false;
  }
}

// poll rests longer the slower the answers are, so that an open page costs a busy server little.
async function poll() {
  const began = performance.now();
  if (!document.hidden) await attempt(refresh);
  setTimeout(poll, Math.min(Math.max(pollMillis, 10 * (performance.now() - began)), timeoutMillis));
}

function turnTo(pages) {
  cursors = pages;
  byId("services").scrollTop = 0;
  return attempt(loadServices);
}

let typing;
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => turnTo([""]), 100);
};
byId("only").onchange = () => turnTo([""]);
byId("next").onclick = () => page.next !== cursors.at(-1) && turnTo([...cursors, page.next]);
byId("previous").onclick = () => cursors.length > 1 && turnTo(cursors.slice(0, -1));
byId("all-sources").onclick = () => {
  limits.sources *= 10;
  attempt(refresh);
};
byId("filters").onsubmit = async (event) => {
  event.preventDefault();
  await turnTo([""]);
  const typed = byId("search").value.trim();
  const best = page.services.find(({ name }) => name === typed) ?? page.services[0];
  location.hash = encodeURIComponent(best?.name ?? typed);
};

addEventListener("hashchange", async () => {
  drawServices(page, selected());
  await attempt(loadDetail);
  // On a narrow screen the details lie below the list.
  if (byId("detail").offsetTop > byId("catalog").offsetTop) byId("detail").focus();
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const stops = [byId("search"), ...byId("services").querySelectorAll("a")];
  const at = stops.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const target = event.key === "/" && at !== 0 ? stops[0] : at >= 0 && step && stops[at + step];
  if (!target) return;
  event.preventDefault();
  target.focus();
});

poll();
