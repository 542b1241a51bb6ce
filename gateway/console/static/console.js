// Every page works without this script. It spends a sign-in link, and keeps the parts marked data-live fresh.
"use strict";

const refreshEvery = 3000;

function spendLink() {
  const form = document.getElementById("sign-in");
  if (!form || location.hash.length < 2) return;
  form.elements.link.value = location.hash;
  history.replaceState(null, "", location.pathname);
  form.submit();
}

// While someone fills in or points at a form, nothing on the page may move: the button under the pointer must stay that call's.
function acting() {
  return document.querySelector(".act:hover, .act:focus-within, .waiting:hover") !== null ||
    [...document.querySelectorAll(".act [name=reason], .act textarea")].some((field) => field.value !== "");
}

// Replacing a part would lose the focus, selection or scroll position in it.
function inUse(part) {
  const selection = getSelection();
  return part.contains(document.activeElement) ||
    (!selection.isCollapsed && selection.containsNode(part, true)) ||
    [...part.querySelectorAll("pre")].some((pre) => pre.scrollTop > 0);
}

// show returns whether it had to leave something out of date.
function show(page) {
  const busy = acting();
  let held = false;
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.innerHTML === part.innerHTML) continue;
    if ((busy && part.closest("main")) || inUse(part)) held = true;
    else part.replaceChildren(...fresh.childNodes);
  }
  return held;
}

async function refresh() {
  try {
    const response = await fetch(location.href, { headers: { "Toolgate-Refresh": "1" }, signal: AbortSignal.timeout(15000) });
    if (response.status === 401) return "Signed out";
    if (!response.ok) return "Out of date";
    return show(new DOMParser().parseFromString(await response.text(), "text/html")) ? "Updates held" : "Live";
  } catch {
    return "Offline";
  }
}

async function stayLive(pulse) {
  for (let state = "Live"; ; ) {
    pulse.textContent = pulse.dataset.state = state;
    await new Promise((resolve) => setTimeout(resolve, refreshEvery));
    if (!document.hidden) state = await refresh();
  }
}

addEventListener("hashchange", spendLink);
spendLink();

addEventListener("keydown", (event) => {
  const search = document.querySelector(".search input");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

const pulse = document.getElementById("pulse");
if (pulse) stayLive(pulse);
