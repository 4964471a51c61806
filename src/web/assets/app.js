// Fetches the view of the present URL, keeps it up to date, and submits its forms. The server renders all of it.

import { morphChildren } from "./morph.js";

/** @typedef {{title: string, html: string, pin: string | null, keepsPinned: boolean, tag: string}} Page */
/** @typedef {{isDone: boolean, message: string, text: string | null}} Outcome */

const BETWEEN_LOOKS_MS = 1000;
const LONGEST_LOOK_MS = 15000;
const TOAST_MS = 6000;

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Stands for the plan that this view has shown, so that no other takes its place unasked.
 * @type {string | null}
 */
let pin = null;
/** @type {string | null} */
let tag = null;
/** The next answer replaces the view, and what was typed into it. */
let isFresh = true;
let path = location.pathname;
/** Counts the requests for a view. Only the answer to the last one is shown. */
let asked = 0;
let isAsking = false;
let toastTimer = 0;

/**
 * Returns null if the server is gone or refuses this browser, and then says so.
 * @param {string} route
 * @param {unknown} body
 * @param {AbortSignal | null} signal
 */
async function post(route, body, signal) {
  const headers = {
    authorization: `Bearer ${localStorage.getItem("session")}`,
    "content-type": "application/json",
  };
  const response = await fetch(route, { method: "POST", headers, body: JSON.stringify(body), signal }).catch(
    () => null,
  );
  element("offline").hidden = response !== null;
  element("locked").hidden = response?.status !== 401;
  element("page").inert = response === null || response.status === 401;
  return response?.ok ? response : null;
}

async function look() {
  const number = ++asked;
  isAsking = true;
  const url = location.pathname + location.search;
  const response = await post("/api/view", { url, pin, tag }, AbortSignal.timeout(LONGEST_LOOK_MS));
  /** @type {Page | null} */
  const page = response?.status === 200 ? await response.json().catch(() => null) : null;
  if (number !== asked) return;
  isAsking = false;
  if (!page) return;
  const template = document.createElement("template");
  template.innerHTML = page.html;
  const focused = document.activeElement;
  if (isFresh) element("page").replaceChildren(template.content);
  else morphChildren(element("page"), template.content, page.keepsPinned);
  if (!focused?.isConnected) element("main").focus({ preventScroll: true });
  element("page").classList.toggle("kept", page.keepsPinned);
  document.title = page.title;
  pin = page.pin;
  tag = page.tag;
  isFresh = false;
}

/** @param {boolean} isAnew Lets go of the plan that is shown, though the path may be the same. */
async function arrive(isAnew) {
  const isElsewhere = isAnew || path !== location.pathname;
  if (isElsewhere) {
    path = location.pathname;
    pin = null;
    tag = null;
    isFresh = true;
  }
  await look();
  if (isElsewhere) document.getElementById("main")?.focus({ preventScroll: true });
}

/**
 * @param {string} url
 * @param {boolean} isAnew
 */
async function go(url, isAnew) {
  const page = new URLSearchParams(location.search).get("page");
  if (url !== location.pathname + location.search) history.pushState(null, "", url);
  const isAnotherPage =
    path !== location.pathname || page !== new URLSearchParams(location.search).get("page");
  await arrive(isAnew);
  if (isAnotherPage) scrollTo(0, 0);
}

/** @param {Outcome} outcome */
function toast({ isDone, message }) {
  const place = element("toast");
  place.className = isDone ? "good" : "bad";
  place.textContent = message && (isDone ? `✓ ${message}` : `✕ That has failed: ${message}`);
  clearTimeout(toastTimer);
  if (isDone) toastTimer = setTimeout(() => place.replaceChildren(), TOAST_MS);
}

/** @param {HTMLFormElement} form */
async function submit(form) {
  if (form.classList.contains("sending")) return;
  form.classList.add("sending");
  const response = await post("/api/action", Object.fromEntries(new FormData(form)), null);
  form.classList.remove("sending");
  /** @type {Outcome} */
  const outcome = (await response?.json()) ?? { isDone: false, message: "there was no answer", text: null };
  toast(outcome);
  if (outcome.text !== null) form.querySelector("output")?.replaceChildren(outcome.text);
  const next = form.getAttribute("data-next");
  if (outcome.isDone && next) await go(next, true);
  else await look();
}

/** @param {HTMLFormElement} form */
function filter(form) {
  const url = new URL(location.href);
  url.searchParams.delete("page");
  for (const [name, value] of new FormData(form)) {
    if (value === "") url.searchParams.delete(name);
    else url.searchParams.set(name, String(value));
  }
  history.replaceState(null, "", url);
  return look();
}

/** Trades the token in a printed address for a session. */
async function enter() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    history.replaceState(null, "", location.pathname + location.search);
    const response = await fetch("/api/session", { method: "POST", body: token }).catch(() => null);
    if (response?.ok) localStorage.setItem("session", await response.text());
  }
  await look();
}

document.addEventListener("click", (event) => {
  const target = event.target instanceof Element ? event.target : null;
  // The second half of a double click may land on a button that the first has brought there.
  if (event.detail > 1 && target?.closest("button")) event.preventDefault();
  if (target?.id === "toast") target.replaceChildren();
  const link = target?.closest("a[href^='/']");
  if (!link || event.button !== 0 || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  void go(link.getAttribute("href") ?? "/", link.hasAttribute("data-fresh"));
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  void (form.hasAttribute("data-filters") ? filter(form) : submit(form));
});

document.addEventListener("input", (event) => {
  const form = event.target instanceof Element ? event.target.closest("form[data-filters]") : null;
  if (form instanceof HTMLFormElement) void filter(form);
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "Escape") element("toast").replaceChildren();
  if (event.key === "/" && search && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
});

addEventListener("popstate", () => void (location.hash.includes("token=") ? enter() : arrive(false)));

function follow() {
  if (!document.hidden && !isAsking) void look();
}

document.addEventListener("visibilitychange", follow);
setInterval(follow, BETWEEN_LOOKS_MS);
void enter();
