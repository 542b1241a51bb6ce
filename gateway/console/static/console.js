// Every page works without this script. It keeps pages fresh, sends forms without leaving the page, and shows local time.
// Its first rule: nothing in the inbox moves unless the operator asks, since a hand may be on its way to a button.
"use strict";

const refreshEvery = 3000;
const byScript = { "Toolgate-Script": "1" };
const $ = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Signing in

function spendLink() {
  const form = $("sign-in");
  if (!form || location.hash.length < 2) return;
  form.elements.link.value = location.hash;
  history.replaceState(null, "", location.pathname);
  form.submit();
}

// Time. The server speaks UTC, and the page, like the command line, the zone of its own machine.

function localTime(instant) {
  const date = new Date(instant);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19).replace("T", " ");
}

function localize(page) {
  for (const time of all("time", page)) time.textContent = localTime(time.dateTime);
}

function localizeSearch() {
  for (const field of all("[type=datetime-local]")) {
    const asked = field.getAttribute("value");
    const instant = /(Z|[+-]\d\d:\d\d)$/.test(asked) ? asked : `${asked}Z`;
    if (asked && !Number.isNaN(Date.parse(instant))) field.value = localTime(instant).slice(0, 16).replace(" ", "T");
    field.form.addEventListener("formdata", ({ formData }) => {
      if (field.value) formData.set(field.name, new Date(field.value).toISOString());
    });
  }
}

// Keeping pages fresh

// acting reports whether someone fills in or points at a form.
function acting() {
  return document.querySelector(".act:hover, .act:focus-within") !== null ||
    all(".act [name=reason], .act textarea").some((field) => field.value !== "");
}

// Replacing a part would lose the focus, selection or scroll position in it.
function inUse(part) {
  const selection = getSelection();
  return part.contains(document.activeElement) || part.querySelector("details[open]") !== null ||
    (!selection.isCollapsed && selection.containsNode(part, true)) ||
    all("pre", part).some((pre) => pre.scrollTop > 0);
}

// replace keeps what has been typed and ticked.
function replace(part, fresh) {
  const fieldsOf = (within) => all("[name=reason], textarea, [name=id]", within);
  const keyOf = (field) => field.type === "checkbox"
    ? field.getAttribute("form") + field.value
    : field.name + field.closest("form").getAttribute("id") + field.closest("form").getAttribute("action");
  const before = new Map(fieldsOf(part).map((field) => [keyOf(field), field]));
  part.replaceChildren(...document.importNode(fresh, true).childNodes);
  for (const field of fieldsOf(part)) {
    const old = before.get(keyOf(field));
    if (old) Object.assign(field, { value: old.value, checked: old.checked });
  }
}

// update returns whether it had to leave something out of date. A part marked data-unmoving displaces nothing.
function update(page, evenIfInUse) {
  let held = false;
  document.title = page.title;
  for (const part of all("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.innerHTML === part.innerHTML) continue;
    if (evenIfInUse || "unmoving" in part.dataset || !(acting() || inUse(part))) replace(part, fresh);
    else held = true;
  }
  if ($("inbox")) markChanges(page.getElementById("inbox"));
  return held;
}

function showTrouble(text) {
  $("connection").hidden = !text;
  $("connection").textContent = text;
}

let lastRefresh = 0;
// What a form has done is shown even while that form is in use, by whichever refresh ends next.
let afterForm = false;

async function refresh() {
  const mine = ++lastRefresh;
  let state = "Offline";
  let trouble = "The gateway does not answer, so this page may be out of date.";
  try {
    const response = await fetch(location.href, { headers: byScript, signal: AbortSignal.timeout(15000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== lastRefresh) return; // a later one knows better
    localize(page);
    if (response.ok) [state, trouble] = [update(page, afterForm) ? "Updates held" : "Live", ""];
    else if (response.status === 401) [state, trouble] = ["Signed out", "You are signed out. Sign in in another tab, and this one works again."];
    else [state, trouble] = ["Out of date", `The gateway answers ${response.status}, so this page is out of date.`];
  } catch {
    if (mine !== lastRefresh) return;
  }
  afterForm = false;
  $("pulse").textContent = $("pulse").dataset.state = state;
  showTrouble(trouble);
}

async function stayLive() {
  $("pulse").textContent = $("pulse").dataset.state = "Live";
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, refreshEvery));
    if (!document.hidden) await refresh();
  }
}

// The inbox

let freshInbox;

// markChanges says how the inbox differs from the latest one, and changes the size of nothing.
function markChanges(fresh) {
  freshInbox = fresh;
  const versions = (inbox) => new Map(all("[data-version]", inbox).map((part) => [part.id, part.dataset.version]));
  const [shown, latest] = [versions($("inbox")), versions(fresh)];
  const differs = (id) => shown.get(id) !== latest.get(id);
  const nothingToPress = !$("inbox").querySelector("a, form");
  if (nothingToPress && [...latest.keys()].some(differs)) return showChanges();

  for (const card of all("#inbox article")) card.classList.toggle("stale", differs(card.id) && !card.querySelector(".outcome"));
  const wrong = all("article.bad", fresh).filter((card) => differs(card.id)).length;
  const added = [...latest.keys()].filter((id) => !shown.has(id)).length;
  const changed = [...shown.keys()].filter((id) => differs(id) || $(id).querySelector(".outcome")).length;
  const news = [wrong && `${wrong} settled wrongly`, added && `${added} new`, changed && `${changed} changed`].filter(Boolean);
  Object.assign($("changes"), {
    hidden: false,
    disabled: news.length === 0,
    className: wrong ? "bad" : "pending",
    textContent: news.length ? `Show the changes: ${news.join(", ")}` : "This list moves only when you ask.",
  });
}

function showChanges() {
  replace($("inbox"), freshInbox);
  countSelected();
  markChanges(freshInbox);
}

const boxesOf = (form) => all(`[name=id][form="${form.getAttribute("id")}"]:enabled`);

function countSelected() {
  for (const form of all("form.all")) {
    const [label, boxes] = [form.querySelector("label.all"), boxesOf(form)];
    const selected = boxes.filter((box) => box.checked).length;
    label.hidden = false;
    label.querySelector("input").checked = selected > 0 && selected === boxes.length;
    label.querySelector("span").textContent = selected ? `${selected} selected` : "Select all";
  }
}

function select({ target }) {
  if ("all" in target.dataset) for (const box of boxesOf(target.form)) box.checked = target.checked;
  countSelected();
}

// markDecided lays the outcome over the card's buttons, so that a second click lands on nothing.
function markDecided(card, { tone, text }) {
  for (const control of all("input, button", card)) control.disabled = true;
  for (const box of all("[name=id]", card)) box.checked = false;
  for (const field of all("[name=reason]", card)) field.value = "";
  card.append(Object.assign(document.createElement("p"), { className: `notice outcome ${tone}`, textContent: text }));
}

// Forms

async function post(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", headers: byScript, body });
    if (response.status === 401) return { tone: "bad", text: "You are signed out, so nothing was changed. Sign in in another tab, and try again." };
    return { ...(await response.json()), accepted: response.ok };
  } catch {
    return { tone: "bad", text: "No answer came, so this may or may not have been done. Look at it again once the gateway is back." };
  }
}

let hideNotice;

// Good news goes by itself, and any other stays until it is clicked.
function showNotice({ tone, text }) {
  Object.assign($("notice"), { hidden: false, className: `notice ${tone}`, textContent: text });
  clearTimeout(hideNotice);
  if (tone === "succeeded") hideNotice = setTimeout(() => ($("notice").hidden = true), 5000);
}

// sendAsPage sends a form as a browser without this script would, and so opens the page that answers it.
function sendAsPage(form, { name, value }) {
  const pressed = Object.assign(document.createElement("input"), { type: "hidden", name, value });
  form.append(pressed);
  form.submit();
  pressed.remove(); // the back button may return to this form, to press another button
}

async function send(event) {
  const form = event.target;
  if (!form.matches(".act")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const notice = await post(form, event.submitter);
  form.ariaBusy = null;
  if (notice.asks) return sendAsPage(form, event.submitter);
  showNotice(notice);
  if (notice.accepted) for (const field of all("[name=reason], textarea", form)) field.value = "";
  for (const [id, outcome] of Object.entries(notice.decided ?? {})) if ($(id)) markDecided($(id), outcome);
  countSelected();
  afterForm = true;
  if ($("pulse")) await refresh();
}

// By the second click of a double click, the first one's answer may have put another form under the pointer.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.matches("button")) event.preventDefault();
}

function jumpToSearch(event) {
  const search = document.querySelector(".search input");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
}

addEventListener("hashchange", spendLink);
addEventListener("keydown", jumpToSearch);
addEventListener("click", ignoreSecondClick);
addEventListener("submit", send);
addEventListener("change", select);
spendLink();
localize(document);
localizeSearch();
countSelected();
if ($("zone")) $("zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
$("notice")?.addEventListener("click", () => ($("notice").hidden = true));
$("changes")?.addEventListener("click", showChanges);
if ($("inbox")) markChanges($("inbox").cloneNode(true));
if ($("pulse")) stayLive();
const further = document.querySelector("[data-follow]");
if (further) setTimeout(() => location.replace(further.href), 100);
