import { byId, count, draw, el, number, pill, serviceHref, serviceLink, span } from "./dom.js";

const stateTones = { healthy: "good", holding: "warn", loading: "warn", stale: "bad", failing: "bad", invalid: "bad" };
const changeMarks = { added: ["good", "+"], removed: ["bad", "−"], changed: ["warn", "~"] };

export function drawHealth(tone, text) {
  draw(byId("health"), [tone, text], () => pill(tone, text));
}

export function drawStatus(status) {
  const { totals } = status;
  if (status.healthy) drawHealth("good", "Healthy");
  else if (status.ready) drawHealth("warn", "Needs attention");
  else drawHealth("bad", "Not ready");
  byId("totals").textContent = `${number(totals.entries - totals.unhealthy)} of ${count(totals.entries, "source")} healthy`;
  byId("about").textContent = `Waypost ${status.version} · up ${span(status.started, status.now)}`;
  draw(byId("problems"), [status.configProblems, status.stateProblem], problems);

  const cards = status.entries.map((entry) => ({ ...entry, lastSuccess: 0, lastErrorAt: 0, failures: 0 }));
  draw(byId("sources"), cards, () => (cards.length ? cards.map(card) : el("li.soft", {}, "The config has no entries.")));
  // Ages change at every poll, and must not cost a card its selected text.
  byId("sources").querySelectorAll(".age").forEach((age, i) => {
    const { lastSuccess } = status.entries[i];
    age.textContent = lastSuccess ? `read ${span(lastSuccess, status.now)} ago` : "never read";
  });
}

function problems([inConfig, inState]) {
  const most = 5;
  return [
    inConfig.slice(0, most).map((p) => el(`p.banner.${p.warning ? "warn" : "bad"}`, {},
      el("strong", {}, "Config "), `${p.origin}${p.line ? `:${p.line}` : ""}: ${p.entry ? `${p.entry}: ` : ""}${p.message}`)),
    inConfig.length > most && el("p.banner.warn", {}, `“waypost status” lists ${inConfig.length - most} more.`),
    inState && el("p.banner.bad", {}, el("strong", {}, "Saved state "), inState),
  ];
}

function card(entry) {
  const tone = stateTones[entry.state];
  const figure = (n, noun) => el("span", {}, el("b", {}, number(n)), ` ${noun}`);
  const error = entry.configError || (!entry.healthy && entry.lastError);
  return el(`li.card.${tone}`, {},
    el("div.row", {}, el("h3", {}, entry.id), pill(tone, entry.state)),
    el("p.target.soft", { title: entry.target ?? "" }, entry.target),
    el("p.figures", {},
      figure(entry.services, entry.services === 1 ? "service" : "services"),
      figure(entry.instances, entry.instances === 1 ? "instance" : "instances"),
      entry.skipped > 0 && figure(entry.skipped, "skipped"),
      entry.held > 0 && figure(entry.held, "held"),
      el("span.age.soft", {})),
    error && el("p.error", {}, error),
    entry.notes?.map((note) => el("p.note", {}, note)),
    entry.hint && el("p.note.soft", {}, entry.hint));
}

export function drawServices(page, selected) {
  draw(byId("services"), [page.services, selected], () => (page.services.length
    ? page.services.map((service) => serviceRow(service, selected))
    : el("li.empty.soft", {}, "No service matches. Press Enter to explain the name.")));
}

function serviceRow(service, selected) {
  return el("li", {},
    el("a", { href: serviceHref(service.name), "data-key": service.name, "aria-current": service.name === selected },
      el("span.what", {}, el("span.name", {}, service.name), el("span.soft", {}, service.entries.join(" · "))),
      service.stale && pill("warn", "stale"),
      service.leftOut > 0 && pill("warn", `${number(service.leftOut)} out`),
      pill(service.instances ? "good" : "bad", `${number(service.instances)} up`)));
}

export function drawChanges(changes) {
  draw(byId("changes"), changes, () => (changes.length
    ? changes.map(changeRow)
    : el("li.soft", {}, "Nothing has changed since the first load.")));
}

function changeRow(change) {
  return el("li", {},
    el("time.soft", { datetime: change.time }, new Date(change.time).toLocaleTimeString("en-GB")),
    serviceLink(change.service, change.time),
    el("span.instances", {},
      change.instances?.map(({ kind, address, detail }) => el("span", {},
        el(`b.mark.${changeMarks[kind][0]}`, { role: "img", "aria-label": kind }, changeMarks[kind][1]),
        el("code", {}, address), detail && ` ${detail}`)) ?? change.kind,
      change.more && el("span", {}, `and ${number(change.more)} more`)),
    el("span.soft", {}, change.entry));
}
